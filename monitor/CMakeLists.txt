pkg_check_modules(MONITOR REQUIRED IMPORTED_TARGET libcrypto libdw libelf)
if(DMVX_ARCH STREQUAL x86_64)
  find_library(ZYDIS Zydis REQUIRED)
endif()

dmvx_part(monitor dmvx_policy dmvx_report dmvx_connector PkgConfig::MONITOR ${ZYDIS})

# The same engine that ipmon has, with tasks/host.c behind it.
file(GLOB engine CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/engine/*.c)
target_sources(dmvx_monitor PRIVATE ${engine} tasks/ipmon-code.S)
target_include_directories(dmvx_monitor PUBLIC trace/arch/${DMVX_ARCH})

set(ipmon_bin ${PROJECT_BINARY_DIR}/ipmon/ipmon.bin)
set_source_files_properties(tasks/ipmon-code.S PROPERTIES
  COMPILE_DEFINITIONS IPMON_BIN="${ipmon_bin}" OBJECT_DEPENDS ${ipmon_bin})
set_source_files_properties(image/arbiter.c PROPERTIES
  COMPILE_DEFINITIONS IPMON_KEEPS_TOKEN=${IPMON_KEEPS_TOKEN})
add_dependencies(dmvx_monitor ipmon_image)
