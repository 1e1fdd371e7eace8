add_executable(bench-pipes pipes.c)
