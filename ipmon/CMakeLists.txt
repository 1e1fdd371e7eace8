include(arch/${DMVX_ARCH}/flags.cmake)

set(proto ${PROJECT_SOURCE_DIR}/proto)
file(GLOB sources CONFIGURE_DEPENDS *.c ${proto}/engine/*.c ${proto}/arch/${DMVX_ARCH}/*.c
  ${proto}/table.c ${proto}/trees.c)
add_executable(ipmon ${sources} arch/${DMVX_ARCH}/gate.S)

list(REMOVE_ITEM sources ${proto}/engine/digest.c)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${IPMON_NO_VECTORS}")
target_compile_options(ipmon PRIVATE -O2 -Wconversion -fvisibility=hidden -fno-stack-protector
  -U_FORTIFY_SOURCE -fno-asynchronous-unwind-tables -ffunction-sections -fno-sanitize=all
  ${IPMON_FLAGS})
set_source_files_properties(host.c PROPERTIES COMPILE_OPTIONS "${IPMON_NO_VECTORS};-ffreestanding")
set_target_properties(ipmon PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/ipmon.ld
  POSITION_INDEPENDENT_CODE OFF)
target_compile_options(ipmon PRIVATE -fPIE)
target_link_options(ipmon PRIVATE -nostdlib -static -no-pie -fno-sanitize=all
  -Wl,--gc-sections,--build-id=none,-e,ipmon_window,-T,${CMAKE_CURRENT_SOURCE_DIR}/ipmon.ld)

add_custom_command(OUTPUT ipmon.bin DEPENDS ipmon
  COMMAND ${CMAKE_OBJCOPY} -O binary -j .text $<TARGET_FILE:ipmon> ipmon.bin)
add_custom_target(ipmon_image DEPENDS ipmon.bin)
