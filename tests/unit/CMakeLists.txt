pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# The engine is no library of its own, since each monitor supplies its host. Here the test does.
set(engine arguments.c call.c data.c directory.c entry.c entry-socket.c fields.c files.c predict.c result.c
  result-socket.c siginfo.c transfer.c)
list(TRANSFORM engine PREPEND ${PROJECT_SOURCE_DIR}/engine/)
add_library(dmvx_engine STATIC ${engine})
target_link_libraries(dmvx_engine PUBLIC dmvx_proto)

# PART/NAME.c or PART/FOLDER/NAME.c is a cmocka program that tests the library dmvx_PART.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
foreach(source ${sources})
  string(REGEX MATCH "^[^/]+" part ${source})
  get_filename_component(name ${source} NAME_WE)
  set(test unit-${part}-${name})
  add_executable(${test} ${source})
  target_link_libraries(${test} dmvx_${part} PkgConfig::CMOCKA)
  target_compile_definitions(${test} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Two levels below the build tree's top, like the commands, so that both find the same parts.
  set_target_properties(${test} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
  add_test(NAME ${test} COMMAND ${test})
  set_tests_properties(${test} PROPERTIES LABELS unit TIMEOUT 60 SKIP_RETURN_CODE 77)
endforeach()

# The link's unit tests once more, over TCP. guests/cases/rdma.py runs them over RDMA.
foreach(name guards streams)
  add_test(NAME unit-connector-${name}-tcp COMMAND unit-connector-${name})
  set_tests_properties(unit-connector-${name}-tcp PROPERTIES LABELS unit TIMEOUT 60
    ENVIRONMENT_MODIFICATION DMVX_TEST_CARRIER=set:tcp)
endforeach()
