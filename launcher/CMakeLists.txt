add_library(weft_launcher STATIC child.cpp keeper.cpp mpirun_command.cpp mps.cpp preload.cpp tally.cpp)
target_include_directories(weft_launcher PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_launcher PUBLIC PkgConfig::hwloc)

add_executable(weftrun weftrun.cpp)
target_link_libraries(weftrun PRIVATE weft_launcher weft::weft CLI11::CLI11)

add_executable(weft-info weft_info.cpp)
target_link_libraries(weft-info PRIVATE weft::weft MPI::MPI_CXX CLI11::CLI11)
