pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(SHIMS_SSL REQUIRED IMPORTED_TARGET openssl)

foreach(module fixed-random ssl-module other-module)
  add_library(shims-${module} MODULE ${module}.c)
endforeach()
add_library(shims-other-crypto SHARED other-crypto.c)
foreach(program semantics names host churn)
  add_executable(shims-${program} ${program}.c)
endforeach()
target_link_libraries(shims-ssl-module PkgConfig::SHIMS_SSL)
target_compile_options(shims-ssl-module PRIVATE -O2) # For its tail call.
target_link_libraries(shims-other-module shims-other-crypto)
target_link_libraries(shims-semantics PkgConfig::CMOCKA)

# The same checks pass on glibc, which shows that they describe it.
add_test(NAME shims-semantics-glibc COMMAND shims-semantics)
add_test(NAME shims-semantics COMMAND env LD_PRELOAD=$<TARGET_FILE:dmvx-shims>
  $<TARGET_FILE:shims-semantics>)
add_test(NAME shims-repeatable COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/repeatable
  $<TARGET_FILE:dmvx-shims> ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME shims-jemalloc COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/jemalloc
  ${PROJECT_BINARY_DIR}/bin/dmvx-run $<TARGET_FILE:dmvx-shims> $<TARGET_FILE:shims-churn>)
set_tests_properties(shims-semantics-glibc shims-semantics shims-repeatable shims-jemalloc
  PROPERTIES LABELS shims TIMEOUT 120 SKIP_RETURN_CODE 77)
