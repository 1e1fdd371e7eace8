pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)

dmvx_part(recording dmvx_proto dmvx_connector PkgConfig::ZSTD)
