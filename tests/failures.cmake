add_executable(absent-rank absent_rank.cpp)
target_link_libraries(absent-rank PRIVATE weft::weft MPI::MPI_CXX)
add_test(NAME failing_jobs
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/failing_jobs_test.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(weft-race-tests races.cpp)
target_link_libraries(weft-race-tests PRIVATE weft_objects weft_soak GTest::gtest_main)
add_test(NAME races COMMAND weft-race-tests)
