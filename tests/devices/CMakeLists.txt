# Cases as in programs/, but they change network interfaces, so each gets a namespace of its own.
add_executable(cases_devices devices.c)
target_link_libraries(cases_devices PRIVATE case_support)
add_test(NAME devices.tap_and_arp
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:cases_devices> tap_and_arp)
set_tests_properties(devices.tap_and_arp PROPERTIES LABELS devices TIMEOUT 120 SKIP_RETURN_CODE 77
  ENVIRONMENT_MODIFICATION DMVX_BIN=set:${DMVX_BIN})
