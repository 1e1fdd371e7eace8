# The oldest versions that dmvx builds with. Everything that is too old or missing is named in one
# message, before anything is compiled. docs/operating.md has the same table.
set(lacking "")

macro(require name found least)
  if("${found}" STREQUAL "")
    string(APPEND lacking "  ${name} was not found; dmvx needs ${least} or later\n")
  elseif("${found}" VERSION_LESS ${least})
    string(APPEND lacking "  ${name} ${found} is too old; dmvx needs ${least} or later\n")
  endif()
endmacro()

macro(require_package name least)
  execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --modversion ${name}
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  require(${name} "${found}" ${least})
endmacro()

# For what pkg-config does not know: the preprocessor works two numbers out from a header.
function(require_header name least header major minor)
  set(probe ${PROJECT_BINARY_DIR}/CMakeFiles/version.c)
  file(WRITE ${probe} "#include <${header}>\ndmvx_version ${major} @ ${minor}\n")
  separate_arguments(flags UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
  execute_process(COMMAND ${CMAKE_C_COMPILER} ${flags} --sysroot=${CMAKE_SYSROOT}/ -E -P ${probe}
    OUTPUT_VARIABLE text ERROR_QUIET RESULT_VARIABLE failed)
  set(found "")
  if(NOT failed AND text MATCHES "dmvx_version (.*) @ ([^\n]*)")
    set(numbers "${CMAKE_MATCH_1}" "${CMAKE_MATCH_2}")
    list(TRANSFORM numbers REPLACE "\\([A-Z][A-Za-z0-9]*\\)|U?LL?" "") # Casts and suffixes.
    foreach(number ${numbers})
      math(EXPR number "${number}")
      list(APPEND found ${number})
    endforeach()
    list(JOIN found . found)
  endif()
  require("${name}" "${found}" ${least})
  set(lacking "${lacking}" PARENT_SCOPE)
endfunction()

if(CMAKE_C_COMPILER_ID STREQUAL Clang)
  require(Clang ${CMAKE_C_COMPILER_VERSION} 13)
elseif(CMAKE_C_COMPILER_ID STREQUAL GNU)
  require(GCC ${CMAKE_C_COMPILER_VERSION} 11)
else()
  require(GCC "" 11)
endif()

# For pidfd_open() and arc4random_buf().
require_header(glibc 2.36 gnu/libc-version.h __GLIBC__ __GLIBC_MINOR__)
# For MADV_COLLAPSE, and the other names in the table of calls.
require_header(linux-headers 6.1 linux/version.h "LINUX_VERSION_CODE >> 16"
  "LINUX_VERSION_CODE >> 8 & 255")
# For the final form of XXH3, which both hosts must compute alike.
require_header(xxHash 0.8 xxhash.h XXH_VERSION_MAJOR XXH_VERSION_MINOR)
require_header(libev 4.0 ev.h EV_VERSION_MAJOR EV_VERSION_MINOR)
if(DMVX_ARCH STREQUAL x86_64)
  # For ZydisDecoderDecodeFull().
  require_header(Zydis 4.0 Zydis/Zydis.h "ZYDIS_VERSION >> 48" "ZYDIS_VERSION >> 32 & 65535")
endif()

require_package(libssl 3.0)
require_package(libseccomp 2.5) # For SCMP_FLTATR_CTL_OPTIMIZE.
require_package(jansson 2.11)   # For json_sprintf().
require_package(libdw 0.159)    # For dwelf_elf_gnu_build_id().
require_package(zlib 1.2.9)     # For gzfread().
require_package(libzstd 1.4)    # For ZSTD_compress2().
require_package(libprotobuf-c 1.0)
if(NOT CMAKE_CROSSCOMPILING) # The tests' AArch64 root lacks it: see cli/CMakeLists.txt.
  require_package(libmicrohttpd 0.9.71)
endif()

# Only Debian's inih has these as variables. Upstream they are fixed when it is compiled.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES inih)
check_symbol_exists(ini_max_line ini.h INIH_HAS_SETTINGS)
unset(CMAKE_REQUIRED_LIBRARIES)
if(NOT INIH_HAS_SETTINGS)
  unset(INIH_HAS_SETTINGS CACHE)
  string(APPEND lacking "  inih was not found with ini_max_line; dmvx needs it as Debian builds it\n")
endif()

if(lacking)
  message(FATAL_ERROR "This system cannot build dmvx:\n${lacking}"
    "Debian 12 and later have all that it needs, in the packages that scripts/packages.txt lists.")
endif()
