add_executable(bench-turns keeping.c)
target_link_libraries(bench-turns pthread)
