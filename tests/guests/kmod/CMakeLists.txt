# Programs that need the kernel arbiter. cases/kmod.py runs them in a guest.
add_executable(kmod-tokens tokens.c arch/${DMVX_ARCH}/visit.S)
add_executable(kmod-device device.c)
add_executable(kmod-busy busy.c)
foreach(program tokens device busy)
  target_link_libraries(kmod-${program} PRIVATE case_support)
endforeach()
add_executable(kmod-find-pointers find-pointers.c)

# A dmvx-run whose ipmon lets a test keep its token. It lies beside bin/, to find the same parts.
set(leaky_ipmon arch/${DMVX_ARCH}/leaky-ipmon.S)
set(ipmon_bin ${PROJECT_BINARY_DIR}/ipmon/ipmon.bin)
add_executable(leaky-dmvx-run ${leaky_ipmon} ${DMVX_RUN_SOURCES})
target_link_libraries(leaky-dmvx-run PRIVATE dmvx_recorder dmvx_keeper dmvx_monitor dmvx_policy)
set_target_properties(leaky-dmvx-run PROPERTIES OUTPUT_NAME dmvx-run
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/leaky)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/leaky)
file(CREATE_LINK ../bin/dmvx ${PROJECT_BINARY_DIR}/leaky/dmvx SYMBOLIC)
set_source_files_properties(${leaky_ipmon} PROPERTIES
  COMPILE_DEFINITIONS IPMON_BIN="${ipmon_bin}" OBJECT_DEPENDS ${ipmon_bin})
add_dependencies(leaky-dmvx-run ipmon_image)
