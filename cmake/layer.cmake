# tokenpace_layer(NAME USES layer... PUBLIC library... PRIVATE library...)
#
# Builds src/NAME as a library. Its headers are reached through a link in a folder of their
# own, so including "other/file.h" compiles only where `other` is among the layers in use.
function(tokenpace_layer name)
  cmake_parse_arguments(ARG "" "" "USES;PUBLIC;PRIVATE" ${ARGN})
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  set(headers ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${folder} ${headers}/${name} SYMBOLIC)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(TRANSFORM ARG_USES PREPEND tokenpace_)

  add_library(tokenpace_${name} STATIC ${sources})
  target_include_directories(tokenpace_${name} PUBLIC ${headers})
  target_link_libraries(tokenpace_${name} PUBLIC ${ARG_USES} ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()
