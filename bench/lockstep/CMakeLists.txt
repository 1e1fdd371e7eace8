add_executable(bench-repeat repeat.c)
add_executable(bench-stops stops.c)

if(BUILD_TESTING)
  # It fails on an alarm or a failed call, never on a figure.
  add_test(NAME bench-lockstep-smoke
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --build ${PROJECT_BINARY_DIR} --rounds 1 --calls 20)
  set_tests_properties(bench-lockstep-smoke PROPERTIES LABELS bench TIMEOUT 600 SKIP_RETURN_CODE 77)
endif()
