pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET GLOBAL zlib)

dmvx_part(report dmvx_proto PkgConfig::JANSSON PkgConfig::LIBDW PkgConfig::ZLIB)
