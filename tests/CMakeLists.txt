find_package(GTest REQUIRED)

# Tests are quick to run and slow to compile.
if(NOT WEFT_SANITIZE)
  add_compile_options($<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>)
endif()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(weft-unit-tests ${unit_sources})
target_link_libraries(weft-unit-tests PRIVATE weft_objects weft_soak GTest::gtest_main)
add_test(NAME unit COMMAND weft-unit-tests)

add_kernel_library(weft_test_kernels kernels/remote.cpp kernels/tiles.cpp)

option(WEFT_LEAN_TESTS "For a build that has no GPU to test on: compile each test's code once" OFF)
if(WEFT_LEAN_TESTS)
  set_target_properties(weft-unit-tests PROPERTIES EXCLUDE_FROM_ALL ON)  # They have no GPU code.
  if(gpu STREQUAL "hip")
    list(GET CMAKE_HIP_ARCHITECTURES -1 last)
    set_target_properties(weft_test_kernels PROPERTIES HIP_ARCHITECTURES ${last})
  endif()
endif()

file(GLOB rank_sources CONFIGURE_DEPENDS ranks/*.cpp support/*.cpp)
add_executable(weft-tests ${rank_sources})
target_link_libraries(weft-tests PRIVATE
  weft_objects weft_soak weft_test_kernels weft_expert GTest::gtest MPI::MPI_CXX)
target_compile_options(weft-tests PRIVATE -ffp-contract=off)  # References round every product.
set_source_files_properties(support/gemm_case.cpp PROPERTIES COMPILE_OPTIONS -O3)  # It multiplies.
foreach(ranks 1 2 3 4 8)
  add_test(NAME ranks_${ranks} COMMAND weftrun -n ${ranks} $<TARGET_FILE:weft-tests>)
endforeach()

add_test(NAME host_memory COMMAND ${CMAKE_COMMAND} -E env WEFT_TRANSPORT=host
  $<TARGET_FILE:weftrun> -n 3 $<TARGET_FILE:weft-tests>)

if(WEFT_UCX)
  foreach(job "4;2,2" "3;1,1,1" "4;1,3")
    list(POP_FRONT job ranks hosts)
    add_test(NAME hosts_${hosts}
      COMMAND weftrun -n ${ranks} --simulate-hosts ${hosts} $<TARGET_FILE:weft-tests>)
  endforeach()
  add_test(NAME many_hosts
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/many_hosts_test.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

  add_executable(far-rank far_rank.cpp)
  target_link_libraries(far-rank PRIVATE weft::weft)
  add_test(NAME namespaces
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/namespaces_test.sh $<TARGET_FILE:far-rank>)
  set_tests_properties(namespaces PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_executable(ignored-error ignored_error.cpp)
target_link_libraries(ignored-error PRIVATE weft::weft MPI::MPI_CXX)
add_test(NAME ignored_error COMMAND weftrun -n 2 $<TARGET_FILE:ignored-error>)
set_tests_properties(ignored_error PROPERTIES
  PASS_REGULAR_EXPRESSION "barrier.* for rank 1 .*so it is ended.*non-zero"
  SKIP_REGULAR_EXPRESSION "needs a GPU")

add_test(NAME programs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh ${PROJECT_BINARY_DIR})
add_test(NAME main_job COMMAND weftrun -n 3 $<TARGET_FILE:transformer_block>)

include(failures.cmake)
include(nccl/tests.cmake)

# MPI and Weft stay on this host, and a test that goes wrong ends soon.
get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 600 ENVIRONMENT
  "WEFT_TIMEOUT=60s;WEFT_INTERFACES=lo;UCX_NET_DEVICES=lo;UCX_TLS=tcp;OMPI_MCA_pml=ob1;OMPI_MCA_btl=self,vader;OMPI_MCA_oob_tcp_if_include=lo")
