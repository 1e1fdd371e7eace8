cmake_minimum_required(VERSION 3.22)
project(dmvx VERSION 0.1.0 LANGUAGES C ASM)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(DMVX_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(DMVX_ARCH ${CMAKE_SYSTEM_PROCESSOR})
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/proto/arch/${DMVX_ARCH})
  message(FATAL_ERROR "dmvx has no port to ${DMVX_ARCH}; it runs on x86_64 and aarch64")
endif()

# The build tree has the installed shape, so the commands find their parts the same way in both.
set(DMVX_BIN ${PROJECT_BINARY_DIR}/bin)
set(DMVX_LIB ${PROJECT_BINARY_DIR}/lib/dmvx)
set(DMVX_SHARE ${PROJECT_BINARY_DIR}/share/dmvx)

include(CTest)
find_package(PkgConfig REQUIRED)
include(packaging/requirements.cmake)

add_compile_definitions(_GNU_SOURCE DMVX_VERSION="${PROJECT_VERSION}" DMVX_ISA="${DMVX_ARCH}"
  ARCH_NUMBERS="proto/arch/${DMVX_ARCH}/numbers.def")
add_compile_options(-Wall -Wextra $<$<BOOL:${DMVX_WERROR}>:-Werror>)
# clang calls the -no-pie that CMake adds to a static program unused.
add_link_options($<$<C_COMPILER_ID:Clang>:-Wno-unused-command-line-argument>)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})

# For all of the product that runs on libc.
add_library(hardened INTERFACE)
target_compile_options(hardened INTERFACE -Wconversion -fstack-protector-strong
  -fstack-clash-protection $<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2>)
target_link_options(hardened INTERFACE -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed)
include(CheckPIESupported)
check_pie_supported()

# The library dmvx_NAME, from the C files in and below the current folder, less other ISAs' files.
function(dmvx_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
  set(other_isas ${sources})
  list(FILTER other_isas INCLUDE REGEX "(^|/)arch/")
  list(FILTER other_isas EXCLUDE REGEX "(^|/)arch/${DMVX_ARCH}/")
  list(REMOVE_ITEM sources ${other_isas})
  add_library(dmvx_${name} STATIC ${sources})
  target_link_libraries(dmvx_${name} PRIVATE hardened PUBLIC ${ARGN})
endfunction()

foreach(part base proto policy report connector ipmon shims monitor keeper recording recorder replay
    cli packaging tests bench)
  add_subdirectory(${part})
endforeach()
