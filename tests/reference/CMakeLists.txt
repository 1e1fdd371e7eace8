# docs/calls.md comes from the call table. The target update-calls-page rewrites it.
set(page ${PROJECT_SOURCE_DIR}/docs/calls.md)

add_executable(calls-page calls-page.c)
target_link_libraries(calls-page dmvx_proto)
add_custom_target(update-calls-page COMMAND calls-page > ${page})

add_test(NAME calls-page-is-current
  COMMAND sh -c "\"$0\" | diff -u \"$1\" -" $<TARGET_FILE:calls-page> ${page})
set_tests_properties(calls-page-is-current PROPERTIES LABELS unit TIMEOUT 60)
