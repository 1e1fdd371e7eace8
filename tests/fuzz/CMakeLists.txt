# The sanitizers need every part compiled for them, so "run" makes build trees of its own. In any
# other tree the targets are only compiled, for the warnings and the linters.
if(NOT DMVX_FUZZ)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(fuzz-sources OBJECT ${sources})
  target_link_libraries(fuzz-sources dmvx_monitor)
  if(NOT CMAKE_CROSSCOMPILING)
    add_test(NAME fuzz-replay COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run replay)
    set_tests_properties(fuzz-replay PROPERTIES LABELS fuzz TIMEOUT 600 PROCESSORS 2
      ENVIRONMENT DMVX_BUILD=${PROJECT_BINARY_DIR})
  endif()
  return()
endif()

# Part by part, since ipmon can have no counters.
if(DMVX_FUZZ STREQUAL coverage)
  set(counters -fprofile-instr-generate -fcoverage-mapping)
  foreach(part base proto policy report connector monitor recording)
    target_compile_options(dmvx_${part} PUBLIC ${counters})
  endforeach()
  add_link_options(${counters})
endif()

function(fuzz_target name part)
  add_executable(fuzz-${name} ${name}.c ${ARGN})
  target_link_libraries(fuzz-${name} dmvx_${part})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${DMVX_BIN})
  link_mocks(fuzz-${name} ${name}.c ${ARGN})
endfunction()

file(GLOB views CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/log/*.c)
list(FILTER views EXCLUDE REGEX "/log\\.c$")
fuzz_target(log report ${views})
fuzz_target(policy policy)

set(reading notes.c reels.c order.c feed.c outcome.c)
list(TRANSFORM reading PREPEND ${PROJECT_SOURCE_DIR}/replay/)
fuzz_target(recording recording ${reading})
target_link_libraries(fuzz-recording dmvx_report)

set(mocks mock.c mock-host.c mock-variant.c invent.c)
fuzz_target(records monitor ${mocks})
fuzz_target(control monitor ${mocks} link.c)
