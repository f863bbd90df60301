include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  option(ASSAY_CUDA "Build the CUDA back end" ON)
else()
  option(ASSAY_CUDA "Build the CUDA back end" OFF)
endif()
if(NOT ASSAY_CUDA)
  return()
endif()

set(ASSAY_CUDA_ARCHITECTURES "90a" CACHE STRING "GPU architectures to compile for")
set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)

# CMake before 3.25.2 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)

set(cuda_flags --expt-relaxed-constexpr
  --fmad=false --ftz=false --prec-div=true --prec-sqrt=true -Xcompiler=-ffp-contract=off)
foreach(architecture IN LISTS ASSAY_CUDA_ARCHITECTURES)
  list(APPEND cuda_flags "-gencode=arch=compute_${architecture},code=sm_${architecture}")
endforeach()
target_compile_options(assay_options INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
set(ASSAY_CUDA_ARCHITECTURE_LIST ${ASSAY_CUDA_ARCHITECTURES})
