include(arch/${DMVX_ARCH}/flags.cmake)

set(proto ${PROJECT_SOURCE_DIR}/proto)
set(engine ${PROJECT_SOURCE_DIR}/engine)
file(GLOB sources CONFIGURE_DEPENDS ${engine}/*.c ${proto}/arch/${DMVX_ARCH}/*.c)
list(REMOVE_ITEM sources ${engine}/digest.c)
list(APPEND sources ipmon.c channels.c host.c touch.c open.c ${proto}/abi.c ${proto}/isa.c ${proto}/table.c ${proto}/trees.c)
add_executable(ipmon ${sources} strings.c ${engine}/digest.c ${IPMON_ARCH_SOURCES})

# Optimised as a whole, since a call passes through a dozen of these files. Only the digest may
# touch vector registers, so it is kept out of that. clang would compile anew for the address that
# the link names, and the image must run at any.
set(whole $<$<C_COMPILER_ID:GNU>:-flto>)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${IPMON_NO_VECTORS};${whole}")
set_source_files_properties(strings.c PROPERTIES
  COMPILE_OPTIONS "${IPMON_NO_VECTORS};-ffreestanding")
set(flags -O2 -fPIE -fno-stack-protector -fno-asynchronous-unwind-tables -ffunction-sections
  -fno-builtin-bcmp -fno-sanitize=all ${IPMON_FLAGS} ${IPMON_TOKEN})
set(IPMON_KEEPS_TOKEN $<BOOL:${IPMON_TOKEN}> PARENT_SCOPE)
target_compile_options(ipmon PRIVATE ${flags} -Wconversion -fvisibility=hidden -U_FORTIFY_SOURCE)
# The linker would turn a look-up in the offset table into an absolute address.
target_compile_options(ipmon PRIVATE
  $<$<COMPILE_LANG_AND_ID:C,Clang>:-fdirect-access-external-data>)
target_link_options(ipmon PRIVATE ${flags} ${whole} ${IPMON_NO_VECTORS} -nostdlib -static -no-pie
  -Wl,--gc-sections,--emit-relocs,--build-id=none
  -Wl,-e,ipmon_window,-T,${CMAKE_CURRENT_SOURCE_DIR}/ipmon.ld)
set_target_properties(ipmon PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/ipmon.ld
  POSITION_INDEPENDENT_CODE OFF)

add_custom_command(OUTPUT ipmon.bin DEPENDS ipmon
  COMMAND ${CMAKE_OBJCOPY} -O binary -j .text $<TARGET_FILE:ipmon> ipmon.bin)
add_custom_target(ipmon_image DEPENDS ipmon.bin)
