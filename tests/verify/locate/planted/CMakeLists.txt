# gguf-verify's own objects and libraries, after others that take the place of some of theirs.
function(planted_tool name)
  assay_program(planted-${name} SOURCES ${ARGN} $<TARGET_OBJECTS:gguf-verify>
    DEPS $<TARGET_PROPERTY:gguf-verify,LINK_LIBRARIES>)
  add_dependencies(planted-${name} gguf-verify)
  set_target_properties(planted-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endfunction()

set(sound_opener "${PROJECT_SOURCE_DIR}/kernels/open_backend.cc")
set_source_files_properties(${sound_opener} PROPERTIES
  COMPILE_DEFINITIONS OpenBackend=OpenSoundBackend)
add_library(faulty_opener OBJECT open_backend.cc ${sound_opener})
target_link_libraries(faulty_opener PRIVATE assay_base)

foreach(fault bad_fusion past_128 reordered swapped_table)
  planted_tool(${fault} ${fault}.cc $<TARGET_OBJECTS:faulty_opener>)
  target_compile_options(planted-${fault} PRIVATE -O0)
endforeach()

# A property of the sources, which comes after the flags that would undo it.
set(attention "${PROJECT_SOURCE_DIR}/kernels/scalar/attention.cc"
              "${PROJECT_SOURCE_DIR}/kernels/scalar/tile.cc")
set_source_files_properties(${attention} PROPERTIES COMPILE_OPTIONS -ffast-math)
planted_tool(fast_math ${attention})

# clang-tidy sees the product's sources through their own libraries.
set_target_properties(faulty_opener planted-fast_math PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
