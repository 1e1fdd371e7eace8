pkg_check_modules(INIH REQUIRED IMPORTED_TARGET GLOBAL inih)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET GLOBAL libseccomp)

dmvx_part(policy dmvx_proto PkgConfig::INIH PkgConfig::SECCOMP)

file(GLOB shipped CONFIGURE_DEPENDS shipped/*.policy)
foreach(file ${shipped})
  get_filename_component(name ${file} NAME)
  configure_file(${file} ${DMVX_SHARE}/policies/${name} COPYONLY)
endforeach()
install(FILES ${shipped} DESTINATION share/dmvx/policies)
