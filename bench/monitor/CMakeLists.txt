add_executable(bench-crowd crowd.c)
target_link_libraries(bench-crowd pthread)
add_executable(bench-counts counts.c)
target_link_libraries(bench-counts dmvx_base pthread)
add_executable(bench-fetch fetch.c)
target_link_libraries(bench-fetch dmvx_monitor)
add_executable(bench-leak leak.c)

if(BUILD_TESTING)
  # It fails on an alarm or a bad reply, never on a figure.
  add_test(NAME bench-monitor-smoke
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --build ${PROJECT_BINARY_DIR} --smoke)
  set_tests_properties(bench-monitor-smoke PROPERTIES LABELS bench TIMEOUT 600 SKIP_RETURN_CODE 77)
endif()
