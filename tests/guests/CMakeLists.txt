add_executable(random-records random-records.c ${PROJECT_SOURCE_DIR}/engine/digest.c)
target_link_libraries(random-records dmvx_engine)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
add_executable(rdma-carrier rdma-carrier.c)
target_link_libraries(rdma-carrier dmvx_connector PkgConfig::CMOCKA)

add_subdirectory(kmod)

if(NOT DMVX_ARCH STREQUAL x86_64)
  return()
endif()

set(guests ${PROJECT_BINARY_DIR}/guests)
if(DEFINED ENV{DMVX_GUESTS})
  set(guests $ENV{DMVX_GUESTS})
endif()

foreach(isa x86_64 aarch64)
  add_test(NAME guest-${isa} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/prepare ${guests} ${isa})
  set_tests_properties(guest-${isa} PROPERTIES FIXTURES_SETUP guest-${isa} TIMEOUT 1200
    SKIP_RETURN_CODE 77)
endforeach()
set_tests_properties(guest-x86_64 PROPERTIES LABELS "rdma;kmod;systemd")
add_test(NAME guest-aarch64-build
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cross-build ${PROJECT_BINARY_DIR} ${guests})
set_tests_properties(guest-aarch64-build PROPERTIES FIXTURES_SETUP guest-aarch64
  DEPENDS guest-aarch64 TIMEOUT 1200 SKIP_RETURN_CODE 77)
set_tests_properties(guest-aarch64 guest-aarch64-build PROPERTIES LABELS aarch64)

# The label of cases/LABEL.py or cases/LABEL_MORE.py decides which guests it is given.
foreach(label rdma kmod systemd aarch64)
  set(fixtures guest-x86_64)
  if(label STREQUAL aarch64)
    list(APPEND fixtures guest-aarch64)
  endif()
  add_python_cases(guests ${label} cases/${label}*.py 1200)
  set_property(TEST ${added} PROPERTY FIXTURES_REQUIRED ${fixtures})
  set_property(TEST ${added} APPEND PROPERTY ENVIRONMENT DMVX_GUESTS=${guests})
endforeach()
