add_executable(motto-server motto-server.c)

foreach(output async held)
  add_test(NAME demo-${output}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${PROJECT_BINARY_DIR} ${output})
  set_tests_properties(demo-${output} PROPERTIES LABELS demo TIMEOUT 180
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/lib;PYTHONDONTWRITEBYTECODE=1")
endforeach()
