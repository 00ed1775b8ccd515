# What is installed beside the program, and the .deb that CPack makes of it all.
include(GNUInstallDirs)

# printed(NAME FOLDER WORD...) installs what `tokenpace WORD...` prints as share/FOLDER/NAME.
function(printed name folder)
  set(file ${PROJECT_BINARY_DIR}/share/${name})
  add_custom_command(OUTPUT ${file} COMMAND tokenpace ${ARGN} > ${file} DEPENDS tokenpace VERBATIM)
  target_sources(installable PRIVATE ${file})
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
add_custom_target(installable ALL)
printed(tokenpace.1 man/man1 manual)
printed(tokenpace.bash bash-completion/completions completions bash)
printed(_tokenpace zsh/site-functions completions zsh)
printed(tokenpace.fish fish/vendor_completions.d completions fish)

install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
# CLI11 and protozero are compiled in, and their licences ask for their notices.
install(FILES /usr/share/doc/libcli11-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}
        RENAME copyright.CLI11 OPTIONAL)
install(FILES /usr/share/doc/libprotozero-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}
        RENAME copyright.protozero OPTIONAL)

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()
cmake_host_system_information(RESULT codename QUERY DISTRIB_VERSION_CODENAME)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tokenpace authors")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_layout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
# It depends on one release's libraries, so its version names that release.
set(CPACK_DEBIAN_PACKAGE_RELEASE 1${codename})
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "tokenpace measures time to first token, token rate and their tails, and says
whether an endpoint meets a budget. As a gateway, it keeps live traffic inside
that budget.")
include(CPack)
