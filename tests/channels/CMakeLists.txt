add_python_cases(channels channels cases/*.py 300)
