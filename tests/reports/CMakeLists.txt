# In check.py, the function test_NAME is the test report-NAME.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check.py)
file(STRINGS check.py definitions REGEX "^def test_")
foreach(definition ${definitions})
  string(REGEX MATCH "test_([a-z0-9_]+)" function ${definition})
  string(REPLACE _ - test report-${CMAKE_MATCH_1})
  add_test(NAME ${test}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${PROJECT_BINARY_DIR} ${function})
  set_tests_properties(${test} PROPERTIES LABELS reports TIMEOUT 180
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/lib;PYTHONDONTWRITEBYTECODE=1")
endforeach()
