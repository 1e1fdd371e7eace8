# Each folder is a subject: one program, whose cases become the tests SUBJECT.CASE.
# arch/ISA/SUBJECT.c adds the cases that need assembly.

add_compile_options(-U_FORTIFY_SOURCE)
add_custom_target(test-programs)
add_library(case_support OBJECT main.c network.c support.c)
target_link_libraries(case_support PUBLIC pthread)

add_test(NAME case-runner COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-runner)
set_tests_properties(case-runner PROPERTIES TIMEOUT 60)

# The settings under which cases run again, as SUBJECT.CASE.RERUN with the label RERUN.
set(rerun_level-none "--set monitor.level=none")
set(rerun_level-process "--set monitor.level=process")
set(rerun_typed-heap "--set diversity.heap=typed")
set(rerun_two-followers "--follower local --follower local")
# With a typed heap, only the leader reaches the limit on locked memory: see docs/policy.md.
set(conflicts_typed-heap "\\.lock_all_memory$")

# runner.sh gives --follower=remote its meaning.
set(rerun_remote "--follower=remote")
set(rerun_paranoid "--policy paranoid")
set(rerun_paranoid-remote "--policy paranoid --follower=remote")

# The shipped policies, as SUBJECT.CASE.POLICY with the label "policy". A policy's conflicts are the
# cases that need what it changes.
set(policies lighttpd paranoid nginx redis memcached)
set(soak_policies nginx redis memcached)
set(conflicts_paranoid "relaxed_passes_data")
set(conflicts_redis "\\.(heap|stack)_address$")

function(add_case_test name labels options subject)
  add_test(NAME ${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-case $<TARGET_FILE:cases_${subject}> ${ARGN})
  set(environment DMVX_BIN=set:${DMVX_BIN} "DMVX_TEST_OPTIONS=string_append: ${options}")
  set_tests_properties(${name} PROPERTIES LABELS "programs;${labels}" TIMEOUT 120
    SKIP_RETURN_CODE 77 ENVIRONMENT_MODIFICATION "${environment}")
endfunction()

function(add_policy_reruns name subject)
  foreach(policy ${policies})
    set(labels ${subject} policy)
    if(policy IN_LIST soak_policies)
      list(APPEND labels soak)
    endif()
    if(NOT DEFINED conflicts_${policy} OR NOT name MATCHES "${conflicts_${policy}}")
      add_case_test(${name}.${policy} "${labels}" "--policy ${policy}" ${subject} ${ARGN})
    endif()
  endforeach()
endfunction()

# add_case(NAME SUBJECT RERUNS CASE [ODD]), where RERUNS is as for add_subject().
function(add_case name subject reruns)
  add_case_test(${name} ${subject} "" ${subject} ${ARGN})
  while(reruns)
    list(POP_FRONT reruns rerun pattern)
    if(rerun STREQUAL typed-heap AND name MATCHES "${conflicts_typed-heap}")
      continue()
    endif()
    # Relaxed checking applies to the in-process monitor alone.
    if(name MATCHES "${pattern}" AND NOT name MATCHES "relaxed")
      add_case_test(${name}.${rerun} "${subject};${rerun}" "${rerun_${rerun}}" ${subject} ${ARGN})
    endif()
  endwhile()
  if(subject STREQUAL divergence)
    add_policy_reruns(${name} ${subject} ${ARGN})
  endif()
endfunction()

# add_subject(SUBJECT [SOURCES file...] [ONLY regex] [LINK option...] [RERUN rerun regex ...])
function(add_subject subject)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" ONLY "SOURCES;LINK;RERUN")
  file(GLOB sources CONFIGURE_DEPENDS ${subject}/*.c arch/${DMVX_ARCH}/${subject}.[cS]
    ${arg_SOURCES})
  if(NOT sources)
    return()
  endif()
  add_executable(cases_${subject} ${sources})
  target_link_libraries(cases_${subject} PRIVATE case_support)
  set_target_properties(cases_${subject} PROPERTIES OUTPUT_NAME ${subject})
  if(arg_LINK)
    set_target_properties(cases_${subject} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_link_options(cases_${subject} PRIVATE ${arg_LINK})
  endif()
  add_dependencies(test-programs cases_${subject})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})

  foreach(source ${sources})
    file(STRINGS ${source} lines REGEX "^(ODD_)?CASE\\(")
    foreach(line ${lines})
      string(REGEX REPLACE "^[A-Z_]+\\(([a-z0-9_]+).*" "\\1" case "${line}")
      if(arg_ONLY AND NOT case MATCHES "${arg_ONLY}")
        continue()
      elseif(line MATCHES "^ODD_")
        foreach(odd leader follower twin)
          add_case(${subject}.${case}.${odd} ${subject} "${arg_RERUN}" ${case} ${odd})
        endforeach()
      else()
        add_case(${subject}.${case} ${subject} "${arg_RERUN}" ${case})
      endif()
    endforeach()
  endforeach()
endfunction()

add_subject(divergence RERUN level-none . two-followers "\\.(path|write_100k|in_child)\\.")
add_subject(escapes SOURCES divergence/odd.c RERUN remote . paranoid . paranoid-remote .)
add_subject(mapped SOURCES divergence/odd.c RERUN remote "each_|pointer|grow"
  two-followers "each_|lone_store" paranoid "each_maps|memfd_sent")
add_subject(levels SOURCES divergence/odd.c RERUN remote "opens|back_end$|inherits|loader|copied")
add_subject(guards)
add_subject(calls RERUN level-none . two-followers "large_file|tcp$|epoll_pointers|map_shared$")
add_subject(processes RERUN two-followers "\\.(fork|exec_script|kill_spinning)$" typed-heap .
  remote "stand_in|exec_set_user_id$|limit_address_space|limit_no_descriptors")
add_subject(signals RERUN level-process "restart|suspend|timer"
  level-none "restart|interrupt" two-followers "\\.(restart|siginfo)$")
add_subject(threads RERUN level-none "mutex|cancel" two-followers "\\.(mutex|data_race)$"
  typed-heap .)
add_subject(sandboxes SOURCES divergence/odd.c RERUN remote "hot|traps|kills|an_address")
add_subject(turns RERUN remote "_stat|in_register|timer|calling|lingering|rounds"
  two-followers "on_heap")
add_subject(prediction)
add_subject(held)
add_subject(mirror)
add_subject(channels SOURCES divergence/odd.c
  RERUN remote "pair_struct|many_writers|renamed" level-none "lengths|in_flight|long_write"
  two-followers "many_readers|in_flight" paranoid "pair_struct|leak_to_client")
add_subject(heap)
add_subject(sites)
add_subject(static SOURCES threads/*.c LINK -static ONLY "^(mutex|condition|cancel_read|data_race)$")
add_subject(nonpie LINK -no-pie)

# Programs with an allocator of their own, which cases of "heap" exec.
add_library(own-allocator SHARED heap/own/allocator.c)
add_executable(heap-linked heap/own/main.c)
target_link_libraries(heap-linked own-allocator)
add_executable(heap-built-in heap/own/main.c heap/own/allocator.c)
add_dependencies(cases_heap heap-linked heap-built-in)

# A program that makes no call before its own code runs, which a case of "guards" execs.
add_executable(guards-hider guards/bare/hider.c)
target_compile_options(guards-hider PRIVATE -fno-stack-protector)
target_link_options(guards-hider PRIVATE -nostartfiles -static-libgcc
  -Wl,-Bstatic,--no-dynamic-linker,--entry=start)
add_dependencies(cases_guards guards-hider)
