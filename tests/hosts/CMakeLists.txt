pkg_check_modules(HOSTS_SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
add_executable(without-ptrace without-ptrace.c)
target_link_libraries(without-ptrace PkgConfig::HOSTS_SECCOMP)

# Two builds of a library and of its program. builds.py knows the libraries' build ids.
foreach(build 1 2)
  string(REPEAT ${build} 40 id)
  add_library(greeting${build} SHARED greeting.c)
  target_link_options(greeting${build} PRIVATE -Wl,--build-id=0x${id})
  add_executable(greet${build} greet.c)
  target_link_libraries(greet${build} greeting1 ${CMAKE_DL_LIBS})
  target_link_options(greet${build} PRIVATE -Wl,--build-id)
endforeach()
target_compile_options(greet1 PRIVATE -O2)
target_compile_options(greet2 PRIVATE -O0)

# In cases/GROUP.py, the function test_NAME is the test hosts-GROUP-NAME, and soak_NAME is
# soak-GROUP-NAME.
file(GLOB groups CONFIGURE_DEPENDS cases/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${groups})
foreach(file ${groups})
  get_filename_component(group ${file} NAME_WE)
  file(STRINGS ${file} definitions REGEX "^def (test|soak)_")
  foreach(definition ${definitions})
    string(REGEX MATCH "(test|soak)_([a-z0-9_]+)" function ${definition})
    if(CMAKE_MATCH_1 STREQUAL soak)
      set(label soak)
      set(timeout 21600)
    else()
      set(label hosts)
      set(timeout 600)
    endif()
    string(REPLACE _ - test ${label}-${group}-${CMAKE_MATCH_2})
    add_test(NAME ${test}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${group} ${function})
    set_tests_properties(${test} PROPERTIES LABELS ${label} TIMEOUT ${timeout} SKIP_RETURN_CODE 77
      ENVIRONMENT DMVX_CTEST=${CMAKE_CTEST_COMMAND})
  endforeach()
endforeach()
