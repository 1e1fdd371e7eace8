file(GLOB sources CONFIGURE_DEPENDS *.c arch/${DMVX_ARCH}/*.c)
add_library(dmvx-shims MODULE ${sources})
target_link_libraries(dmvx-shims PRIVATE hardened)
target_link_options(dmvx-shims PRIVATE -Wl,-z,defs)
set_target_properties(dmvx-shims PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${DMVX_LIB})
install(TARGETS dmvx-shims DESTINATION lib/dmvx)

# With "heap = typed", the leader preloads the first of these and each follower the second.
foreach(heap system typed)
  add_library(dmvx-heap-${heap} MODULE heap/malloc.c heap/${heap}.c)
  target_link_libraries(dmvx-heap-${heap} PRIVATE hardened dmvx_base)
  target_link_options(dmvx-heap-${heap} PRIVATE -Wl,-z,defs,--exclude-libs,ALL)
  set_target_properties(dmvx-heap-${heap} PROPERTIES
    C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${DMVX_LIB})
  install(TARGETS dmvx-heap-${heap} DESTINATION lib/dmvx)
endforeach()

# Every variant preloads this if a follower, or a replay, may be another build.
add_library(dmvx-builds MODULE builds/allocator.c)
target_link_libraries(dmvx-builds PRIVATE hardened -Wl,--no-as-needed gcc_s m)
target_link_options(dmvx-builds PRIVATE -Wl,-z,defs,-z,initfirst)
set_target_properties(dmvx-builds PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${DMVX_LIB})
install(TARGETS dmvx-builds DESTINATION lib/dmvx)
