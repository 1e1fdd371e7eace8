add_test(NAME structure-includes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run)
set_tests_properties(structure-includes PROPERTIES LABELS unit TIMEOUT 60)
