foreach(example quick_start transformer_block)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE weft::weft MPI::MPI_CXX)
endforeach()
