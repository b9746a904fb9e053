add_executable(absent-rank absent_rank.cpp)
target_link_libraries(absent-rank PRIVATE weft::weft MPI::MPI_CXX)
add_test(NAME failing_jobs
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/failing_jobs_test.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(weft-race-tests races.cpp)
target_link_libraries(weft-race-tests PRIVATE weft_objects weft_soak GTest::gtest_main)
add_test(NAME races COMMAND weft-race-tests)

# These mostly wait, so they run on each path, but not on each placement.
set(further_placements ranks_4 ranks_8)
if(WEFT_UCX)
  list(APPEND further_placements hosts_1,1,1 hosts_1,3)
endif()
set_tests_properties(${further_placements} PROPERTIES
  ENVIRONMENT_MODIFICATION "GTEST_FILTER=set:-Failures.*:Hazards.*")
