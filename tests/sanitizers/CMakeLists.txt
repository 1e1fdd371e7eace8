if(CMAKE_CROSSCOMPILING)
  return()
endif()

# gcc's runtimes are shared libraries, and clang's are linked into the executable.
set(tests_gcc address undefined remote virtual options)
set(tests_clang address undefined remote virtual impostor refusals)
foreach(compiler gcc clang)
  foreach(test ${tests_${compiler}})
    add_test(NAME sanitizer-${compiler}-${test}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${compiler} ${test})
    set_tests_properties(sanitizer-${compiler}-${test} PROPERTIES
      LABELS sanitizers TIMEOUT 180 SKIP_RETURN_CODE 77 ENVIRONMENT DMVX_BIN=${DMVX_BIN})
  endforeach()
endforeach()
