add_executable(motto-server motto-server.c)

foreach(mode async held)
  add_test(NAME demo-${mode}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${PROJECT_BINARY_DIR} ${mode})
  set_tests_properties(demo-${mode} PROPERTIES LABELS demo TIMEOUT 180
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/lib;PYTHONDONTWRITEBYTECODE=1")
endforeach()
