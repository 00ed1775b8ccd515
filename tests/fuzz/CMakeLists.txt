# The upper layers hold few parsers among many files, so only those are built.
set(upper_parsers
    analysis/dimension.cpp analysis/filter.cpp
    batch/input.cpp
    call/reply_reader.cpp call/token_clock.cpp
    cli/typed_command.cpp
    cluster/address.cpp cluster/launcher.cpp cluster/line.cpp
    crew/messages.cpp
    gateway/access.cpp gateway/bulletin.cpp gateway/order.cpp gateway/plan.cpp
    gateway/prompt_survey.cpp
    net/http_parser.cpp net/route.cpp net/sha256.cpp net/tls.cpp
    sim/job.cpp sim/prompt.cpp)
list(TRANSFORM upper_parsers PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(fuzzed STATIC ${upper_parsers})
target_include_directories(fuzzed PUBLIC ${PROJECT_SOURCE_DIR}/src ..)
target_link_libraries(fuzzed PUBLIC tokenpace_cache tokenpace_imports tokenpace_shaping
                      tokenpace_translate PRIVATE Boost::headers OpenSSL::SSL)

# Coverage of the harness would only distract the search.
add_compile_options(-fno-sanitize=fuzzer-no-link)
add_library(fuzz_harness OBJECT harness.cpp json_grammar.cpp mutator.cpp)
target_link_libraries(fuzz_harness PUBLIC fuzzed)

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_harness)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
