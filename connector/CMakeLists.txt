pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET GLOBAL libssl>=3 libcrypto)
pkg_check_modules(RDMA REQUIRED IMPORTED_TARGET GLOBAL librdmacm libibverbs)
find_library(LIBEV ev REQUIRED)

dmvx_part(connector dmvx_proto PkgConfig::OPENSSL PkgConfig::RDMA PkgConfig::SECCOMP
  ${LIBEV})
