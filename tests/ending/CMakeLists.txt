foreach(case stats_unread stats_unread_at_exit terminal_full)
  add_test(NAME ending-${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${DMVX_BIN}/dmvx-run ${case})
  set_tests_properties(ending-${case} PROPERTIES LABELS ending TIMEOUT 120)
endforeach()
