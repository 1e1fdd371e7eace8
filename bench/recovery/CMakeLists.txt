add_library(bench-planted MODULE planted.c)

if(BUILD_TESTING)
  # It fails on a refused connection or a missed attack, never on a figure.
  add_test(NAME bench-recovery COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --build ${PROJECT_BINARY_DIR}
    --seconds 2)
  set_tests_properties(bench-recovery PROPERTIES LABELS bench TIMEOUT 300 SKIP_RETURN_CODE 77)
endif()
