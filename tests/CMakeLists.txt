find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

set(TOKENPACE_TEST_DATA ${PROJECT_SOURCE_DIR}/../shared CACHE PATH
    "A folder with recorded streams in streams/; their test skips without it")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(tokenpace_tests ${sources})
# One unit for each top folder of tests.
set_target_properties(tokenpace_tests PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE path)
  string(REGEX MATCH "^[^/]+" group ${path})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
target_include_directories(tokenpace_tests PRIVATE .)
target_include_directories(tokenpace_tests SYSTEM PRIVATE ${protozero})
target_link_libraries(tokenpace_tests PRIVATE tokenpace_cli GTest::gmock_main rapidcheck)
# Optimising the tests themselves would double their build time and gain nothing.
target_compile_options(tokenpace_tests PRIVATE -O0)
gtest_discover_tests(tokenpace_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     PROPERTIES ENVIRONMENT TOKENPACE_TEST_DATA=${TOKENPACE_TEST_DATA})

# Never built: it gives clang-tidy the fuzzers' compile commands.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(tokenpace_fuzz_sources OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
set_target_properties(tokenpace_fuzz_sources PROPERTIES UNITY_BUILD OFF)
target_include_directories(tokenpace_fuzz_sources PRIVATE .)
target_link_libraries(tokenpace_fuzz_sources PRIVATE tokenpace_cli)
