add_executable(attempts attempts.c)
target_link_libraries(attempts pthread)
add_executable(stray stray.c)
target_link_libraries(stray case_support ${CMAKE_DL_LIBS})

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

add_python_cases(hosts hosts cases/*.py 600)
