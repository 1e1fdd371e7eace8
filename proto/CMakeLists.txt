pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(OUTPUT control.pb-c.c control.pb-c.h
  COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} control.proto
  DEPENDS control.proto)
add_library(dmvx_control STATIC control.pb-c.c)
target_link_libraries(dmvx_control PUBLIC PkgConfig::PROTOBUF_C)

dmvx_part(proto dmvx_base dmvx_control)
