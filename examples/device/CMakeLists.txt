# A project of its own, built against an installed Weft:
#   cmake -S examples/device -B build-examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(weft_device_examples CXX)

find_package(weft 0.1 REQUIRED COMPONENTS device)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

foreach(example ping_pong halo_exchange expert_all_reduce)
  add_executable(${example})
  weft_target_kernels(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE MPI::MPI_CXX)
endforeach()
