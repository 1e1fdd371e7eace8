# Stock programs under dmvx-run. Each label of run-tool's case statement is the test tools.LABEL.

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS run-tool)
file(READ run-tool script)
string(REGEX MATCHALL "\n[a-z0-9_]+\\) " labels "${script}")
foreach(label ${labels})
  string(REGEX MATCH "[a-z0-9_]+" tool "${label}")
  add_test(NAME tools.${tool} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-tool ${tool})
  set_tests_properties(tools.${tool} PROPERTIES LABELS tools TIMEOUT 120 SKIP_RETURN_CODE 77
    ENVIRONMENT DMVX_BIN=${DMVX_BIN})
endforeach()
