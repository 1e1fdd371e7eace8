add_executable(learn-subject subject.c)
add_library(learn-planted MODULE planted.c)

# In cases/GROUP.py, the function test_NAME is the test learn-GROUP-NAME.
file(GLOB groups CONFIGURE_DEPENDS cases/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${groups})
foreach(file ${groups})
  get_filename_component(group ${file} NAME_WE)
  file(STRINGS ${file} definitions REGEX "^def test_")
  foreach(definition ${definitions})
    string(REGEX MATCH "test_([a-z0-9_]+)" function ${definition})
    string(REPLACE _ - test learn-${group}-${CMAKE_MATCH_1})
    add_test(NAME ${test}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${group} ${function})
    set_tests_properties(${test} PROPERTIES LABELS learn TIMEOUT 300 SKIP_RETURN_CODE 77)
  endforeach()
endforeach()
