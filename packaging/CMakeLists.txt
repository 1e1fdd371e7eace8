# What an installation has beside the commands. All of it goes under the prefix.
find_program(SCDOC scdoc)
if(SCDOC)
  # The settings in dmvx-policy(5) come from dmvx itself, which a cross build may be unable to run.
  if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    message(STATUS "CMAKE_CROSSCOMPILING_EMULATOR is not set, so dmvx-policy(5) lists no settings")
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/settings.scd "")
  else()
    set(to_scdoc ${CMAKE_CURRENT_SOURCE_DIR}/man/settings.sed)
    add_custom_command(OUTPUT settings.scd DEPENDS dmvx ${to_scdoc}
      COMMAND dmvx policy settings > settings.txt
      COMMAND sed -f ${to_scdoc} settings.txt > settings.scd)
  endif()
  foreach(page dmvx-run.1 dmvx.1 dmvx-policy.5 dmvxd.8)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/man/${page}.scd)
    string(REGEX MATCH "[0-9]$" section ${page})
    add_custom_command(OUTPUT ${page} DEPENDS ${source} settings.scd VERBATIM
      COMMAND sed "/The build puts the settings here/r settings.scd" ${source} | ${SCDOC} > ${page})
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
install(DIRECTORY containers DESTINATION share/dmvx)
install(DIRECTORY fail2ban DESTINATION share/dmvx)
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
