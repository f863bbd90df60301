add_subdirectory(encode)
