# The drop-in's tests know only its C interface.

file(GLOB nccl_sources CONFIGURE_DEPENDS nccl/*_test.cpp)
add_executable(weft-nccl-tests ${nccl_sources} nccl/ranks.cpp)
target_link_libraries(weft-nccl-tests PRIVATE weft_nccl weft_vendor GTest::gtest)
# An RPATH, unlike a RUNPATH, comes before a real NCCL on LD_LIBRARY_PATH.
target_link_options(weft-nccl-tests PRIVATE LINKER:--disable-new-dtags)
add_test(NAME nccl COMMAND weft-nccl-tests)

# Where NCCL's own header is at hand, the build holds our declarations against it.
if(NCCL_INCLUDE_DIR)
  target_sources(weft-nccl-tests PRIVATE nccl/abi_check.cpp)
  target_include_directories(weft-nccl-tests SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()

add_executable(nccl-client nccl/client.cpp)
target_include_directories(nccl-client PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(nccl-client PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
add_test(NAME nccl_library COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/nccl/library_test.sh
  ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} $<TARGET_SONAME_FILE:weft_nccl> $<IF:$<BOOL:${WEFT_UCX}>,ON,OFF>)
