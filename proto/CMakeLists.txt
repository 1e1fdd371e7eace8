pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC protoc REQUIRED)

file(GLOB messages CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
list(TRANSFORM messages REPLACE "proto$" pb-c.c OUTPUT_VARIABLE code)
list(TRANSFORM messages REPLACE "proto$" pb-c.h OUTPUT_VARIABLE headers)
add_custom_command(OUTPUT ${code} ${headers}
  COMMAND ${PROTOC} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} ${messages}
  DEPENDS ${messages})
add_library(dmvx_control STATIC ${code})
target_link_libraries(dmvx_control PUBLIC PkgConfig::PROTOBUF_C)

dmvx_part(proto dmvx_base dmvx_control)
