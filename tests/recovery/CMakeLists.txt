add_executable(fragile fragile.c)

add_python_cases(recovery recovery cases/*.py 300)
