# Links the text of recipes/*.toml into the config layer.
file(GLOB recipe_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/recipes/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recipe_files})
set(recipe_entries "")
foreach(path IN LISTS recipe_files)
  get_filename_component(name ${path} NAME_WLE)
  file(READ ${path} text)
  string(APPEND recipe_entries "{\"${name}\", R\"recipe(${text})recipe\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/built_in_recipes.cpp @ONLY CONTENT [[
#include "config/recipe.h"
std::map<std::string, std::string_view> tokenpace::config::built_in_recipes() {
  return {@recipe_entries@};
}
]])
target_sources(tokenpace_config PRIVATE ${PROJECT_BINARY_DIR}/built_in_recipes.cpp)
set_source_files_properties(${PROJECT_BINARY_DIR}/built_in_recipes.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
