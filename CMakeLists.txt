cmake_minimum_required(VERSION 3.25)
project(tokenpace VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Measures the latency of LLM endpoints, and keeps it inside a budget")

option(TOKENPACE_TESTS "Build the tests and the C++ benchmarks" OFF)
option(TOKENPACE_FUZZ "Build the fuzzers, which needs Clang" OFF)
option(TOKENPACE_WERROR "Treat compiler warnings as errors" OFF)
option(CMAKE_UNITY_BUILD "Compile each folder as one unit" ON)
set(TOKENPACE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The base directory lets two checkouts share their cache entries.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC bug 105329: false alarms on "text" + std::string
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-subobject-linkage) # it takes the files of a unity build for headers
endif()
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_compile_options(-fno-plt) # one jump fewer in every call to a shared library
endif()
if(TOKENPACE_WERROR)
  add_compile_options(-Werror)
endif()
if(TOKENPACE_SANITIZE)
  add_compile_options(-fsanitize=${TOKENPACE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TOKENPACE_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(sndfile REQUIRED IMPORTED_TARGET sndfile)
pkg_check_modules(samplerate REQUIRED IMPORTED_TARGET samplerate)
pkg_check_modules(mpg123 REQUIRED IMPORTED_TARGET libmpg123)
pkg_check_modules(png REQUIRED IMPORTED_TARGET libpng)
find_library(wslay wslay REQUIRED) # Debian ships no .pc file for it
find_path(protozero protozero/pbf_reader.hpp REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

include(cmake/layer.cmake)
add_subdirectory(src)
if(NOT TOKENPACE_SANITIZE)
  include(cmake/package.cmake)
endif()

if(TOKENPACE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

if(TOKENPACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT TOKENPACE_SANITIZE)
    add_subdirectory(benchmarks)
  endif()
endif()
