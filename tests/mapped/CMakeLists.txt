# The function test_NAME is the test mapped-NAME.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS outside.py)
file(STRINGS outside.py definitions REGEX "^def test_")
foreach(definition ${definitions})
  string(REGEX MATCH "test_([a-z0-9_]+)" function ${definition})
  string(REPLACE _ - test mapped-${CMAKE_MATCH_1})
  add_test(NAME ${test}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/outside.py ${PROJECT_BINARY_DIR} ${function})
  set_tests_properties(${test} PROPERTIES LABELS mapped TIMEOUT 120 SKIP_RETURN_CODE 77)
endforeach()
