# A layer may use only layers in the groups above its own.
tokenpace_layer(core PUBLIC fmt::fmt simdjson::simdjson Threads::Threads
                PRIVATE Boost::url Iconv::Iconv PkgConfig::xxhash SEPARATE json.cpp url.cpp)
set_source_files_properties(core/version.cpp PROPERTIES
                            COMPILE_DEFINITIONS TOKENPACE_VERSION="${PROJECT_VERSION}")

tokenpace_layer(stats USES core PRIVATE Boost::headers SEPARATE tails.cpp)
tokenpace_layer(dialect USES core)
tokenpace_layer(net USES core PRIVATE Boost::headers OpenSSL::SSL PkgConfig::nghttp2
                SEPARATE http_parser.cpp)

tokenpace_layer(config USES dialect PRIVATE tomlplusplus::tomlplusplus)
include(${PROJECT_SOURCE_DIR}/cmake/recipes.cmake)
tokenpace_layer(workload USES core PRIVATE Boost::headers PkgConfig::utf8proc
                SEPARATE pattern.cpp prompt_row.cpp trace_file.cpp)
tokenpace_layer(store USES core PRIVATE SQLite::SQLite3)

tokenpace_layer(call USES dialect net)
tokenpace_layer(cluster USES net PRIVATE PkgConfig::hiredis)
tokenpace_layer(translate USES dialect)
tokenpace_layer(imports USES workload store stats)

tokenpace_layer(analysis USES stats)

tokenpace_layer(routing USES core)
tokenpace_layer(shaping USES routing config)
tokenpace_layer(cache USES config stats)
tokenpace_layer(batch USES store translate)
tokenpace_layer(report USES analysis)
include(${PROJECT_SOURCE_DIR}/cmake/page.cmake)

tokenpace_layer(live USES report call PRIVATE PkgConfig::prometheus)

tokenpace_layer(sim USES dialect net)
tokenpace_layer(load USES call)

tokenpace_layer(experiments USES load workload analysis)

tokenpace_layer(crew USES experiments cluster config)
tokenpace_layer(watch USES experiments live store)
tokenpace_layer(tune USES experiments config store)
tokenpace_layer(ledger USES live store)

tokenpace_layer(gateway USES ledger shaping cache batch cluster)

tokenpace_layer(cli USES gateway crew watch tune sim imports config PRIVATE CLI11::CLI11
                SEPARATE command.cpp)

# Optimising doubles the time of a sanitized build. It pays only where every byte is handled.
if(TOKENPACE_SANITIZE)
  foreach(layer core stats dialect net call)
    target_compile_options(tokenpace_${layer} PRIVATE -O1)
  endforeach()
endif()

# GCC stops inlining once a unit has grown by a set share, which a unity build soon reaches. Every
# request that the gateway relays runs through these.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  foreach(layer gateway net)
    target_compile_options(tokenpace_${layer} PRIVATE --param=inline-unit-growth=150)
  endforeach()
endif()

add_executable(tokenpace main.cpp)
target_link_libraries(tokenpace PRIVATE tokenpace_cli)
install(TARGETS tokenpace)
