# Prints what REQUEST resolves to with the stand-in nvcc and nvidia-smi of this folder.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/CudaArchitectures.cmake)

set(ENV{PATH} "${CMAKE_CURRENT_LIST_DIR}/fake:$ENV{PATH}")
set(CMAKE_HOST_SYSTEM_PROCESSOR $ENV{FAKE_HOST})
assay_check_nvcc(nvcc problem)
if(problem)
  message(FATAL_ERROR "${problem}")
endif()
assay_resolve_cuda_architectures(nvcc "${REQUEST}" names flags)
string(REPLACE ";" " " line "[${names}] [${flags}]")
string(REPLACE "-gencode=" "" line "${line}")
message("${line}")
