# Without the compiler's own defences, which would stop the overflow before dmvx could.
foreach(name guestbook guestbook-rebuilt)
  add_executable(${name} guestbook.c)
  target_compile_options(${name} PRIVATE -g -O0 -U_FORTIFY_SOURCE -fcf-protection=none)
  target_link_libraries(${name} pthread)
endforeach()
target_compile_definitions(guestbook-rebuilt PRIVATE REBUILT)

add_executable(fixture-subject fixture-subject.c)
target_compile_options(fixture-subject PRIVATE -g0 -O0 -fno-stack-protector -U_FORTIFY_SOURCE)
target_link_options(fixture-subject PRIVATE -static -nostartfiles)
set_target_properties(fixture-subject PROPERTIES POSITION_INDEPENDENT_CODE OFF)

add_python_cases(replay replay cases/*.py 300)
