# dmvx-run with the monitor replaced by one that prints what it was asked to do.
add_executable(cli-dry-run print-launch.c ${DMVX_RUN_SOURCES})
target_link_libraries(cli-dry-run dmvx_recorder dmvx_policy dmvx_connector)
set_target_properties(cli-dry-run PROPERTIES
  OUTPUT_NAME dmvx-run RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/dry)

add_test(NAME cli-run COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:cli-dry-run>)
add_test(NAME cli-policy COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/policy ${DMVX_BIN}/dmvx)
add_test(NAME cli-bench COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bench ${DMVX_BIN}/dmvx)
set_tests_properties(cli-run cli-policy cli-bench PROPERTIES LABELS cli TIMEOUT 60)
