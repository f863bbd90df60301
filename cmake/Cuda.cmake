include(CudaArchitectures)

if(CMAKE_CUDA_COMPILER)
  set(nvcc "${CMAKE_CUDA_COMPILER}")
elseif(NOT "$ENV{CUDACXX}" STREQUAL "")
  set(nvcc "$ENV{CUDACXX}")
else()
  find_program(nvcc nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH PATHS /usr/local/cuda
    PATH_SUFFIXES bin NO_CACHE)
endif()
assay_check_nvcc("${nvcc}" nvcc_problem)

set(ASSAY_CUDA_ARCHITECTURES "" CACHE STRING "release, native, or a list such as 86;90a;75-virtual")
set(ASSAY_DEFAULT_CUDA_ARCHITECTURES release CACHE STRING "Used if no architecture is named")
mark_as_advanced(ASSAY_DEFAULT_CUDA_ARCHITECTURES)
set(requested ${ASSAY_CUDA_ARCHITECTURES})
if("${requested}" STREQUAL "")
  set(requested ${CMAKE_CUDA_ARCHITECTURES})
endif()
if("${requested}" STREQUAL "")
  set(requested $ENV{CUDAARCHS})
endif()

# Whoever names an architecture wants CUDA, and must not get a build without it.
if(nvcc_problem AND "${requested}" STREQUAL "")
  set(cuda_default OFF)
else()
  set(cuda_default ON)
endif()
option(ASSAY_CUDA "Build the CUDA back end" ${cuda_default})
if(NOT ASSAY_CUDA)
  if(nvcc_problem)
    message(STATUS "Building without CUDA: ${nvcc_problem}")
  else()
    message(STATUS "Building without CUDA: ASSAY_CUDA is OFF")
  endif()
  return()
elseif(nvcc_problem)
  message(FATAL_ERROR "Cannot build for CUDA: ${nvcc_problem}. For the CPU alone, pass -DASSAY_CUDA=OFF.")
endif()

if("${requested}" STREQUAL "")
  set(requested ${ASSAY_DEFAULT_CUDA_ARCHITECTURES})
endif()
assay_resolve_cuda_architectures("${nvcc}" "${requested}" ASSAY_CUDA_ARCHITECTURE_LIST gencode_flags)
message(STATUS "CUDA architectures: ${ASSAY_CUDA_ARCHITECTURE_LIST}")

# We pass the architectures ourselves, so that every version of CMake gives the same flags.
set(CMAKE_CUDA_ARCHITECTURES OFF)
if(NOT CMAKE_CUDA_COMPILER AND "$ENV{CUDACXX}" STREQUAL "")
  set(CMAKE_CUDA_COMPILER "${nvcc}" CACHE FILEPATH "The CUDA compiler" FORCE)
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)

# CMake before 3.25.2 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)

set(cuda_flags --expt-relaxed-constexpr
  --fmad=false --ftz=false --prec-div=true --prec-sqrt=true -Xcompiler=-ffp-contract=off
  ${gencode_flags})
target_compile_options(assay_options INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
