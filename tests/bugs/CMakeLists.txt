# Without the compiler's own defences, which would stop some of the bugs before dmvx could.
add_executable(planted-server server.c bugs.c)
target_compile_options(planted-server PRIVATE
  -O0 -U_FORTIFY_SOURCE -fno-stack-protector -fcf-protection=none -Wno-format-security)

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
    add_test(NAME bugs-${attack}-${column}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${PROJECT_BINARY_DIR} ${attack} ${column})
    set_tests_properties(bugs-${attack}-${column} PROPERTIES
      LABELS bugs TIMEOUT 300 SKIP_RETURN_CODE 77
      ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/lib;PYTHONDONTWRITEBYTECODE=1")
  endforeach()
endforeach()
