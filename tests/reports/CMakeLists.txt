add_executable(reports-server server.c)
target_compile_options(reports-server PRIVATE -g -O0 -U_FORTIFY_SOURCE)
target_link_libraries(reports-server pthread)

# In each script, the function test_NAME is the test report-NAME.
foreach(script advice.py check.py clients.py cores.py crashes.py stopping.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(STRINGS ${script} definitions REGEX "^def test_")
  foreach(definition ${definitions})
    string(REGEX MATCH "test_([a-z0-9_]+)" function ${definition})
    string(REPLACE _ - test report-${CMAKE_MATCH_1})
    add_test(NAME ${test}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${function})
    set_tests_properties(${test} PROPERTIES LABELS reports TIMEOUT 180 SKIP_RETURN_CODE 77
      ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/lib;PYTHONDONTWRITEBYTECODE=1")
  endforeach()
endforeach()
