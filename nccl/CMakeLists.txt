# The drop-in: a front with NCCL's name, and the core that it loads.

add_library(weft_nccl_core MODULE
  collectives.cpp comm.cpp connect.cpp device_api.cpp disposal.cpp errors.cpp group.cpp handles.cpp
  lifetime.cpp memory.cpp reductions.cpp settings.cpp windows.cpp)
if(gpu STREQUAL "none")
  target_sources(weft_nccl_core PRIVATE no_gpu_runtime.cpp)
else()
  target_sources(weft_nccl_core PRIVATE gpu_runtime.cpp)
endif()
target_compile_definitions(weft_nccl_core PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft_nccl_core PRIVATE weft::weft weft_vendor Threads::Threads)
set_target_properties(weft_nccl_core PROPERTIES OUTPUT_NAME weft-nccl-core)

# A line for each function of api.hpp, and for the twin through which profilers reach it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS api.hpp)
file(READ api.hpp header)
string(REGEX REPLACE "[ \n]+" " " header "${header}")
string(REGEX MATCHALL "WEFT_API [^)]*\\)" declarations "${header}")
set(lines "")
foreach(declaration IN LISTS declarations)
  string(REGEX MATCH "WEFT_API (.*) (nccl[A-Za-z0-9]*)(.*)" matched "${declaration}")
  set(answer ${CMAKE_MATCH_1})
  set(name ${CMAKE_MATCH_2})
  set(parameters ${CMAKE_MATCH_3})
  string(REGEX REPLACE "[^(,]* ([a-z_]+[,)])" "\\1" arguments "${parameters}")
  set(symbols ${name} p${name})
  list(REMOVE_ITEM symbols pncclResetDebugInitInternal)  # NCCL has none.
  foreach(symbol IN LISTS symbols)
    string(APPEND lines
      "WEFT_NCCL_FORWARD(${answer}, ${symbol}, ${name}, ${parameters}, ${arguments})\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT nccl_functions.inc CONTENT "${lines}")

add_library(weft_nccl SHARED front.cpp)
add_dependencies(weft_nccl weft_nccl_core)
target_include_directories(weft_nccl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(weft_nccl PRIVATE WEFT_NCCL_CORE="$<TARGET_FILE_NAME:weft_nccl_core>")
target_compile_options(weft_nccl PRIVATE -fno-exceptions)
target_link_options(weft_nccl PRIVATE LINKER:--as-needed)
target_link_libraries(weft_nccl PRIVATE ${CMAKE_DL_LIBS})
if(gpu STREQUAL "hip")
  set_target_properties(weft_nccl PROPERTIES OUTPUT_NAME rccl SOVERSION 1)
else()
  set_target_properties(weft_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2)
endif()

# A folder of their own, so that nobody loads them by accident. With -Bsymbolic, a call from one of
# their functions to another cannot end up in a real NCCL that the process has too.
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft-nccl)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
foreach(library weft_nccl weft_nccl_core)
  target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_options(${library} PRIVATE LINKER:--version-script=${exports},-Bsymbolic)
  set_target_properties(${library} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${folder} LINK_DEPENDS ${exports})
endforeach()

if(TARGET weftrun)
  file(RELATIVE_PATH way ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${folder})
  target_compile_definitions(weftrun PRIVATE
    WEFT_NCCL_LIBRARY="${way}/$<TARGET_FILE_NAME:weft_nccl>")
  add_dependencies(weftrun weft_nccl)
endif()
