# Such a build is for tests, so it is made to compile quickly rather than to run quickly.

set(WEFT_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
if(WEFT_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1 -fno-var-tracking")
  add_compile_definitions(WEFT_SANITIZED)
  # The check of virtual tables needs a descriptor, which some tests take away.
  add_compile_options(-fsanitize=${WEFT_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${WEFT_SANITIZE})
  cmake_language(DEFER CALL weft_precompile_headers)
endif()

function(weft_precompile_headers)
  set(common <algorithm> <chrono> <functional> <future> <map> <random> <ranges> <set> <sstream>)
  target_precompile_headers(weft_objects PRIVATE ${common})
  if(WEFT_BUILD_TESTS)
    target_precompile_headers(weft_soak PRIVATE ${common})
    target_precompile_headers(weft-tests PRIVATE ${common} <gtest/gtest.h>)
    target_precompile_headers(weft-unit-tests PRIVATE ${common} <gtest/gtest.h>)
    # The reference product would take most of the time.
    set_source_files_properties(tests/support/gemm_case.cpp TARGET_DIRECTORY weft-tests
      PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_FLAGS -fno-sanitize=all)
  endif()
endfunction()
