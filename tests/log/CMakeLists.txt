foreach(case list show bytes colour damage compressed prefix inert large redact usage)
  add_test(NAME log-${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:dmvx> ${case})
  set_tests_properties(log-${case} PROPERTIES LABELS log TIMEOUT 120 SKIP_RETURN_CODE 77)
endforeach()
