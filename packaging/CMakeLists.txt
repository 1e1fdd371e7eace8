# What an installation has beside the commands. All of it goes under the prefix.
find_program(SCDOC scdoc)
if(SCDOC)
  foreach(page dmvx-run.1 dmvx.1 dmvx-policy.5 dmvxd.8)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/man/${page}.scd)
    string(REGEX MATCH "[0-9]$" section ${page})
    add_custom_command(OUTPUT ${page} COMMAND ${SCDOC} < ${source} > ${page} DEPENDS ${source})
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page} DESTINATION share/man/man${section})
    list(APPEND pages ${page})
  endforeach()
  add_custom_target(man-pages ALL DEPENDS ${pages})
else()
  message(STATUS "scdoc was not found, so there will be no man pages")
endif()

# bash-completion looks for a file of the command's name.
foreach(command dmvx dmvx-run dmvxd)
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${command})
endforeach()

install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/dmvx)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/dmvx)
install(FILES dmvx.logrotate dmvxd.default DESTINATION share/dmvx)
install(FILES dmvx.sysusers DESTINATION lib/sysusers.d RENAME dmvx.conf)

# The unit names dmvxd's path, and "cmake --install --prefix" sets that only when installing.
install(CODE "set(unit_source \"${CMAKE_CURRENT_SOURCE_DIR}/dmvxd.service.in\")")
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  set(unit "${prefix}/lib/systemd/system/dmvxd.service")
  message(STATUS "Installing: $ENV{DESTDIR}${unit}")
  configure_file("${unit_source}" "$ENV{DESTDIR}${unit}" @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")
]])
