add_python_cases(manual operating cases/*.py 300)

add_test(NAME manual-links COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/links)
set_tests_properties(manual-links PROPERTIES LABELS unit TIMEOUT 60)
