# All that touches a buffer is compiled here, so that the sanitizer sees it.
set(tested connector/pump/receiver.c connector/pump/sender.c connector/pump/stream.c monitor/flow/records.c
  engine/data.c engine/stream.c engine/turn.c)
list(TRANSFORM tested PREPEND ${PROJECT_SOURCE_DIR}/)

function(buffer_program name)
  add_executable(${name} variants.c connectors.c ${tested})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} dmvx_monitor cmocka pthread)
  link_mocks(${name} variants.c connectors.c)
endfunction()

buffer_program(buffer-seeded)
add_test(NAME buffer-seeded COMMAND buffer-seeded)
if(NOT CMAKE_CROSSCOMPILING)
  # The one fence only stops a wake-up from being lost, so the sanitizer need not know of it.
  buffer_program(buffer-races -fsanitize=thread $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
  # It cannot place its own memory under every kernel's randomisation.
  add_test(NAME buffer-races COMMAND setarch -R $<TARGET_FILE:buffer-races>)
endif()
get_property(added DIRECTORY PROPERTY TESTS)
set_tests_properties(${added} PROPERTIES LABELS unit TIMEOUT 120)
