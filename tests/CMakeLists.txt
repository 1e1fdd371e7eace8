if(NOT BUILD_TESTING)
  return()
endif()

include_directories(arch/${DMVX_ARCH})

# In each file GROUP.py, the function test_NAME is the test PREFIX-GROUP-NAME, and soak_NAME is
# soak-GROUP-NAME. The calling folder's "run" runs them. Leaves their names in "added".
function(add_python_cases prefix label pattern seconds)
  file(GLOB groups CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${groups})
  set(added)
  foreach(file ${groups})
    get_filename_component(group ${file} NAME_WE)
    file(STRINGS ${file} definitions REGEX "^def (test|soak)_")
    foreach(definition ${definitions})
      string(REGEX MATCH "(test|soak)_([a-z0-9_]+)" function ${definition})
      set(test ${prefix}-${group}-${CMAKE_MATCH_2})
      set(labels ${label})
      set(timeout ${seconds})
      if(CMAKE_MATCH_1 STREQUAL soak)
        set(test soak-${group}-${CMAKE_MATCH_2})
        list(APPEND labels soak)
        set(timeout 21600)
      endif()
      string(REPLACE _ - test ${test})
      add_test(NAME ${test}
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${group} ${function})
      set_tests_properties(${test} PROPERTIES LABELS "${labels}" TIMEOUT ${timeout}
        SKIP_RETURN_CODE 77
        ENVIRONMENT "DMVX_CMAKE=${CMAKE_COMMAND};DMVX_CTEST=${CMAKE_CTEST_COMMAND}")
      list(APPEND added ${test})
    endforeach()
  endforeach()
  set(added ${added} PARENT_SCOPE)
endfunction()

# Whatever the sources define as __wrap_NAME stands in for NAME in that program.
function(link_mocks target)
  foreach(source ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(READ ${source} text)
    string(REGEX MATCHALL "__wrap_[a-z0-9_]+" wraps "${text}")
    list(TRANSFORM wraps REPLACE "^__wrap_" "-Wl,--wrap=")
    target_link_options(${target} PRIVATE ${wraps})
  endforeach()
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
