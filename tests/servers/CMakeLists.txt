add_library(servers-planted MODULE planted.c)

# Only `scripts/test --all` installs these servers, so all their tests have the label of the soaks.
add_python_cases(servers soak cases/*.py 600)
