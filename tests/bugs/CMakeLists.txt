# Without the compiler's own defences, which would stop some of the bugs before dmvx could.
add_executable(planted-server server.c bugs.c)
target_compile_options(planted-server PRIVATE
  -O0 -U_FORTIFY_SOURCE -fno-stack-protector -fcf-protection=none -Wno-format-security)

function(add_bug_test name script)
  add_test(NAME bugs-${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(bugs-${name} PROPERTIES LABELS bugs TIMEOUT 300 SKIP_RETURN_CODE 77
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/lib;PYTHONDONTWRITEBYTECODE=1")
endfunction()

# Each cell of the page's table is a test, and so is each row without dmvx.
set(page ${PROJECT_SOURCE_DIR}/docs/attacks.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCHALL "\n\\| `[a-z-]+` \\|" rows "${text}")
if(NOT rows)
  message(FATAL_ERROR "${page} has no table of attacks")
endif()
foreach(row ${rows})
  string(REGEX MATCH "[a-z-]+" attack ${row})
  foreach(column native default paranoid relaxed congruent same-data typed sanitizer)
    add_bug_test(${attack}-${column} check.py ${attack} ${column})
  endforeach()
endforeach()

file(GLOB policies CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/policy/shipped/*.policy)
foreach(file ${policies})
  get_filename_component(name ${file} NAME_WE)
  add_bug_test(policy-${name} policies.py ${name})
endforeach()
