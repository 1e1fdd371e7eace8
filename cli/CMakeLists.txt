function(dmvx_command name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PARTS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE hardened ${arg_PARTS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${DMVX_BIN})
  install(TARGETS ${name} DESTINATION bin)
endfunction()

# run/ is dmvx-run and daemon/ is dmvxd. exporter/ is dmvx-metrics, and metrics/ is how those two
# start it. Each other folder is a command of dmvx.
file(GLOB run CONFIGURE_DEPENDS dmvx-run.c options.c run/*.c metrics/start.c)
file(GLOB daemon CONFIGURE_DEPENDS dmvxd.c options.c daemon/*.c metrics/*.c)
file(GLOB exporter CONFIGURE_DEPENDS exporter/*.c)
file(GLOB_RECURSE rest CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM rest ${run} ${daemon} ${exporter})
set(DMVX_RUN_SOURCES ${run} PARENT_SCOPE) # Tests link them with stand-ins.

dmvx_command(dmvx-run SOURCES ${run} PARTS dmvx_keeper dmvx_recorder dmvx_monitor dmvx_policy)
dmvx_command(dmvxd SOURCES ${daemon} PARTS dmvx_monitor dmvx_policy dmvx_report dmvx_connector)
dmvx_command(dmvx SOURCES ${rest} options.c run/find.c run/options.c metrics/protocol.c
  metrics/start.c
  PARTS dmvx_replay dmvx_monitor dmvx_policy dmvx_report dmvx_connector)

# The only program that links a web server. The tests' AArch64 root does not have that library.
if(NOT CMAKE_CROSSCOMPILING)
  set(needed REQUIRED)
endif()
pkg_check_modules(MICROHTTPD ${needed} IMPORTED_TARGET libmicrohttpd>=0.9.71)
if(MICROHTTPD_FOUND)
  add_executable(dmvx-metrics ${exporter} metrics/protocol.c status/ask.c status/metrics.c
    log/reader.c log/unpack.c)
  target_link_libraries(dmvx-metrics PRIVATE hardened dmvx_report dmvx_connector
    PkgConfig::MICROHTTPD)
  set_target_properties(dmvx-metrics PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${DMVX_LIB})
  install(TARGETS dmvx-metrics DESTINATION lib/dmvx)
else()
  message(WARNING "libmicrohttpd was not found, so --metrics will fail in this build")
endif()
install(FILES metrics/alerts.yml DESTINATION share/dmvx/prometheus)
