# A layer may use only layers that come before it.
tokenpace_layer(base PUBLIC fmt::fmt simdjson::simdjson Threads::Threads
                PRIVATE Boost::url Iconv::Iconv OpenSSL::Crypto PkgConfig::utf8proc PkgConfig::xxhash
                SEPARATE json.cpp url.cpp)
set_source_files_properties(base/version.cpp PROPERTIES
                            COMPILE_DEFINITIONS TOKENPACE_VERSION="${PROJECT_VERSION}")
tokenpace_layer(model USES base)
tokenpace_layer(stats USES base PRIVATE Boost::headers SEPARATE tails.cpp)
tokenpace_layer(audio USES base PRIVATE PkgConfig::sndfile PkgConfig::samplerate PkgConfig::mpg123)

tokenpace_layer(net USES base PRIVATE Boost::headers OpenSSL::SSL PkgConfig::nghttp2 ${wslay}
                SEPARATE http_parser.cpp)
tokenpace_layer(redis FOLDERS net/redis USES net PRIVATE PkgConfig::hiredis)

tokenpace_layer(dialect FOLDERS llm/dialect llm/dialect/* USES model audio)
tokenpace_layer(client FOLDERS llm/client USES dialect net)
tokenpace_layer(translate FOLDERS llm/translate USES dialect)

tokenpace_layer(config USES dialect PRIVATE tomlplusplus::tomlplusplus)
include(${PROJECT_SOURCE_DIR}/cmake/recipes.cmake)
tokenpace_layer(sim USES dialect net PRIVATE PkgConfig::sndfile)

tokenpace_layer(workload FOLDERS loadgen/workload USES model audio
                PRIVATE Boost::headers PkgConfig::png PkgConfig::utf8proc
                SEPARATE pattern.cpp prompt_row.cpp trace_file.cpp)
tokenpace_layer(store FOLDERS store store/sqlite store/postgres USES model
                PRIVATE SQLite::SQLite3 PkgConfig::pq)
tokenpace_layer(traces USES model PRIVATE ZLIB::ZLIB)
target_include_directories(tokenpace_traces SYSTEM PRIVATE ${protozero})
tokenpace_layer(receiver FOLDERS traces/receiver USES traces store net PRIVATE ZLIB::ZLIB)
target_include_directories(tokenpace_receiver SYSTEM PRIVATE ${protozero})
tokenpace_layer(import FOLDERS store/import USES workload store stats traces)

tokenpace_layer(summary FOLDERS results/summary USES model stats)
tokenpace_layer(query FOLDERS results/query USES summary)
tokenpace_layer(history FOLDERS results/history USES summary store)
tokenpace_layer(render FOLDERS results/render USES query)
include(${PROJECT_SOURCE_DIR}/cmake/page.cmake)
tokenpace_layer(export FOLDERS results/alerts results/export USES render client
                PRIVATE PkgConfig::prometheus)

tokenpace_layer(generator FOLDERS loadgen/generator USES client)
tokenpace_layer(pipeline FOLDERS loadgen/pipeline USES generator workload PRIVATE PkgConfig::utf8proc)
tokenpace_layer(runner FOLDERS loadgen/runner USES pipeline summary)
tokenpace_layer(distributed FOLDERS loadgen/distributed USES runner redis config)

tokenpace_layer(routing FOLDERS gateway/routing USES model)
tokenpace_layer(prompt FOLDERS gateway/prompt USES routing dialect)
tokenpace_layer(telemetry FOLDERS gateway/telemetry USES export receiver)
tokenpace_layer(console FOLDERS gateway/console USES telemetry history)
tokenpace_layer(ownership FOLDERS gateway/ownership USES telemetry dialect)
tokenpace_layer(proxy FOLDERS gateway/proxy USES ownership prompt translate config)
file(GLOB techniques CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} gateway/techniques/*)
list(FILTER techniques EXCLUDE REGEX "\\.")
tokenpace_layer(techniques FOLDERS gateway/techniques ${techniques} USES proxy workload
                PRIVATE tomlplusplus::tomlplusplus)
tokenpace_layer(gateway
                FOLDERS gateway/passthrough gateway/cluster gateway/websocket gateway/server
                USES techniques console redis)

# The commands of one layer share its build time, and none of them uses another.
tokenpace_layer(command_common FOLDERS commands/common USES distributed render import sim)
tokenpace_layer(plan FOLDERS commands/plan USES command_common routing)
tokenpace_layer(basic_commands
                FOLDERS commands/bench commands/compare commands/explain commands/pick
                        commands/report commands/runs
                USES plan techniques)
tokenpace_layer(derived_commands FOLDERS commands/demo commands/tokens commands/tune
                USES basic_commands)
tokenpace_layer(server_commands FOLDERS commands/serve commands/sim commands/watch
                USES basic_commands gateway)
tokenpace_layer(collect FOLDERS commands/collect USES server_commands)

tokenpace_layer(cli USES derived_commands collect PRIVATE CLI11::CLI11 SEPARATE command.cpp)

# Optimising doubles the time of a sanitized build. It pays only in the innermost loops.
if(TOKENPACE_SANITIZE)
  foreach(layer base stats dialect net client routing plan)
    target_compile_options(tokenpace_${layer} PRIVATE -O1)
  endforeach()
endif()

# GCC stops inlining once a unit has grown by a set share, which a unity build soon reaches. Every
# request that the gateway relays runs through these.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  foreach(layer proxy gateway net)
    target_compile_options(tokenpace_${layer} PRIVATE --param=inline-unit-growth=150)
  endforeach()
endif()

add_executable(tokenpace main.cpp)
target_link_libraries(tokenpace PRIVATE tokenpace_cli)
install(TARGETS tokenpace)
