find_package(nlohmann_json REQUIRED)

# The tests use the soak and the expert too.
add_library(weft_soak OBJECT context.cpp contiguous.cpp gemm_share.cpp patterns.cpp
  random_product.cpp soak.cpp soak_trial.cpp strided.cpp traffic.cpp)
target_include_directories(weft_soak PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(weft_soak PUBLIC weft_vendor MPI::MPI_CXX)
add_kernel_library(weft_expert expert_kernels.cpp)
add_kernel_library(weft_tile_kernels tile_kernels.cpp)

add_executable(weft-bench command_line.cpp connect_case.cpp cpu_rivals.cpp gemm_case.cpp main.cpp
  plain_case.cpp race.cpp report.cpp soak_command.cpp tile_case.cpp)
target_link_libraries(weft-bench PRIVATE weft_expert weft_tile_kernels
  weft::weft weft_soak CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::openblas)
set_source_files_properties(cpu_rivals.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
set_source_files_properties(patterns.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

if(gpu STREQUAL "cuda")
  find_path(NCCL_INCLUDE_DIR nccl_device.h HINTS ${CUDAToolkit_INCLUDE_DIRS})  # From 2.28 on.
  find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
  if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY AND TARGET CUDA::cublas)
    target_sources(weft-bench PRIVATE cuda_rivals.cpp)
    target_compile_definitions(weft-bench PRIVATE WITH_NCCL)
    target_include_directories(weft-bench SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
    target_link_libraries(weft-bench PRIVATE ${NCCL_LIBRARY} CUDA::cublas)
  endif()
endif()
