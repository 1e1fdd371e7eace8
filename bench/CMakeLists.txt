add_executable(bench-calls calls.c)

if(BUILD_TESTING)
  # One scenario of each kind. It fails on an alarm or a bad reply, never on a figure.
  add_test(NAME bench-smoke COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --build ${PROJECT_BINARY_DIR}
    --rounds 1 --seconds 1 --output ${CMAKE_CURRENT_BINARY_DIR}/smoke
    nginx redis calls/read/strict start idle delay/1ms)
  set_tests_properties(bench-smoke PROPERTIES LABELS bench TIMEOUT 600 SKIP_RETURN_CODE 77)
endif()
add_subdirectory(monitor)
add_subdirectory(recovery)
add_subdirectory(lockstep)
add_subdirectory(workers)
add_subdirectory(channels)
add_subdirectory(turns)
