if(NOT DMVX_ARCH STREQUAL x86_64)
  return()
endif()

add_test(NAME containers-image COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-image ${PROJECT_BINARY_DIR})
set_tests_properties(containers-image PROPERTIES FIXTURES_SETUP containers-image
  LABELS "containers;soak" TIMEOUT 1800 PROCESSORS 2 SKIP_RETURN_CODE 77)

add_python_cases(containers containers cases/*.py 1200)
set_property(TEST ${added} PROPERTY FIXTURES_REQUIRED containers-image guest-x86_64)
if(DEFINED ENV{DMVX_GUESTS})
  set_property(TEST ${added} APPEND PROPERTY ENVIRONMENT DMVX_GUESTS=$ENV{DMVX_GUESTS})
endif()
