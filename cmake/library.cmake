# libweft. Tests link its objects to reach what it does not export.

file(GLOB host_sources CONFIGURE_DEPENDS collectives/*.cpp src/*.cpp transport/*.cpp)
list(FILTER host_sources EXCLUDE REGEX "/(gpu_[a-z_]*|no_gpu|ucx_[a-z_]*|no_ucx)\\.cpp$")
add_library(weft_objects OBJECT ${host_sources})
target_include_directories(weft_objects PUBLIC include ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_objects PUBLIC
  weft_vendor Threads::Threads PkgConfig::hwloc PkgConfig::openblas)

# spdlog is compiled in and hidden, so it cannot clash with an application's own version.
target_include_directories(weft_objects SYSTEM PRIVATE
  $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(src/log.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)

# Selects vectorise only if they may not trap; without contraction, all vector widths agree.
set_source_files_properties(collectives/cpu_gemm_kernels.cpp collectives/cpu_plain_kernels.cpp
  PROPERTIES
  COMPILE_OPTIONS "-fno-trapping-math;-ffp-contract=off")

# UCX is loaded at run time, so only its headers are needed here.
pkg_check_modules(ucx QUIET ucx>=1.13)
option(WEFT_UCX "Reach other hosts through UCX" ${ucx_FOUND})
if(WEFT_UCX)
  pkg_check_modules(ucx REQUIRED ucx>=1.13)
  target_sources(weft_objects PRIVATE transport/ucx_fabric.cpp transport/ucx_worker.cpp)
  target_include_directories(weft_objects SYSTEM PRIVATE ${ucx_INCLUDE_DIRS})
  target_compile_definitions(weft_objects INTERFACE WEFT_WITH_UCX)
  target_link_libraries(weft_objects PUBLIC ${CMAKE_DL_LIBS})
else()
  target_sources(weft_objects PRIVATE transport/no_ucx.cpp)
endif()

if(gpu STREQUAL "none")
  target_sources(weft_objects PRIVATE src/no_gpu.cpp)
else()
  file(GLOB gpu_sources CONFIGURE_DEPENDS src/gpu_*.cpp)
  set(gpu_kernels collectives/gpu_gemm_kernels.cu collectives/gpu_plain_kernels.cu)
  target_sources(weft_objects PRIVATE ${gpu_sources} ${gpu_kernels})
  # A premultiplied sum has the same bits whichever kernel computes it.
  set_source_files_properties(collectives/gpu_plain_kernels.cu PROPERTIES
    COMPILE_OPTIONS $<IF:$<COMPILE_LANGUAGE:CUDA>,-fmad=false,-ffp-contract=off>)
endif()
if(gpu STREQUAL "hip")
  set_source_files_properties(${gpu_kernels} PROPERTIES LANGUAGE HIP)
elseif(gpu STREQUAL "cuda")
  # wgmma exists in sm_90a alone, whatever the other kernels are built for.
  add_library(weft_hopper OBJECT collectives/hopper_kernels.cu)
  set_target_properties(weft_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(weft_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)
  target_include_directories(weft_hopper PRIVATE include ${PROJECT_SOURCE_DIR})
  target_link_libraries(weft_hopper PRIVATE weft_vendor)
  target_sources(weft_objects INTERFACE $<TARGET_OBJECTS:weft_hopper>)
endif()

add_library(weft SHARED)
add_library(weft::weft ALIAS weft)
target_link_libraries(weft PRIVATE weft_objects)
target_include_directories(weft PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(weft PUBLIC cxx_std_20)
set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# add_kernel_library(NAME SOURCE...): objects with the device API's kernels, for every back end.
# Their users link either libweft or its objects.
function(add_kernel_library name)
  add_library(${name} OBJECT)
  weft_compile_kernels(${name} CPU GPU ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
endfunction()
