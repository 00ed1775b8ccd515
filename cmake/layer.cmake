# tokenpace_layer(NAME FOLDERS folder... USES layer... PUBLIC library... PRIVATE library...
#                 SEPARATE file...)
#
# Builds folders of src/ as a library; without FOLDERS, src/NAME. "folder/*" is each of its
# subfolders. Its headers are reached through links in a folder of their own, so including
# "other/file.h" compiles only where that file's layer is among those in use.
#
# A layer is compiled as one unit, but for its SEPARATE files: those that include a slow header,
# or whose private names would clash.
function(tokenpace_layer name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;USES;PUBLIC;PRIVATE;SEPARATE" ${ARGN})
  if(NOT ARG_FOLDERS)
    set(ARG_FOLDERS ${name})
  endif()
  set(root ${PROJECT_SOURCE_DIR}/src)
  set(links ${PROJECT_BINARY_DIR}/include/${name})
  set(sources "")
  file(REMOVE_RECURSE ${links})
  foreach(folder IN LISTS ARG_FOLDERS)
    file(GLOB found CONFIGURE_DEPENDS ${root}/${folder}/*.cpp)
    list(APPEND sources ${found})
    file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${root} ${root}/${folder}/*.h)
    foreach(header IN LISTS headers)
      cmake_path(GET header PARENT_PATH parent)
      file(MAKE_DIRECTORY ${links}/${parent})
      file(CREATE_LINK ${root}/${header} ${links}/${header} SYMBOLIC)
    endforeach()
    foreach(file IN LISTS ARG_SEPARATE)
      set_source_files_properties(${root}/${folder}/${file} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endforeach()
  endforeach()
  list(TRANSFORM ARG_USES PREPEND tokenpace_)

  add_library(tokenpace_${name} STATIC ${sources})
  if(TOKENPACE_FUZZ)
    target_compile_options(tokenpace_${name} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
  target_include_directories(tokenpace_${name} PUBLIC ${links})
  target_link_libraries(tokenpace_${name} PUBLIC ${ARG_USES} ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()
