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

# Every variant preloads the first if a follower may be another build, and else the second if a replay may.
foreach(shim builds recorded)
  add_library(dmvx-${shim} MODULE builds/allocator.c)
  target_link_libraries(dmvx-${shim} PRIVATE hardened)
  target_link_options(dmvx-${shim} PRIVATE -Wl,-z,defs,-z,initfirst)
  set_target_properties(dmvx-${shim} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${DMVX_LIB})
  install(TARGETS dmvx-${shim} DESTINATION lib/dmvx)
endforeach()

# A sanitizer's runtime needs these. Otherwise the leader alone would load them later, as glibc does
# for pthread_exit(). A replay passes over the libraries that the leader loaded.
target_link_libraries(dmvx-builds PRIVATE -Wl,--no-as-needed gcc_s m)

# Every variant preloads this with "mappings = copied".
add_library(dmvx-copies MODULE copies/mmap.c)
target_link_libraries(dmvx-copies PRIVATE hardened)
target_link_options(dmvx-copies PRIVATE -Wl,-z,defs)
set_target_properties(dmvx-copies PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${DMVX_LIB})
install(TARGETS dmvx-copies DESTINATION lib/dmvx)
