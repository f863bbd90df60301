set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# These follow the user's flags, so no CXXFLAGS can let the compiler reorder or fuse float math.
set(ASSAY_EXACT_FLOAT_FLAGS -fno-fast-math -ffp-contract=off -fno-math-errno)

add_library(assay_options INTERFACE)
target_include_directories(assay_options INTERFACE "${PROJECT_SOURCE_DIR}")
target_compile_options(assay_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:${ASSAY_EXACT_FLOAT_FLAGS};-Wall;-Wextra;-Wno-missing-field-initializers>")
