add_executable(bench-workers counting.c)
add_executable(bench-token token.c)

if(BUILD_TESTING)
  # It fails on an alarm or a wrong count, never on a figure.
  add_test(NAME bench-workers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --build ${PROJECT_BINARY_DIR}
    --rounds 1 --seconds 1 counting/2)
  set_tests_properties(bench-workers PROPERTIES LABELS bench TIMEOUT 300 SKIP_RETURN_CODE 77)
endif()
