# Bundles web/ with esbuild, and links the result into the render layer.
find_program(NODE NAMES node nodejs REQUIRED)
find_program(NPM npm REQUIRED)

set(web ${PROJECT_SOURCE_DIR}/web)
set(made ${PROJECT_BINARY_DIR}/web)
file(MAKE_DIRECTORY ${made})
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*)

# Into the build folder, so that several builds and the linters never share an installation.
add_custom_command(
  OUTPUT ${made}/installed
  COMMAND ${CMAKE_COMMAND} -E copy ${web}/package.json ${web}/package-lock.json ${web}/.npmrc ${made}
  COMMAND ${NPM} ci --omit=dev --ignore-scripts --prefer-offline --loglevel=error --no-progress
  COMMAND ${CMAKE_COMMAND} -E touch installed
  DEPENDS ${web}/package.json ${web}/package-lock.json
  WORKING_DIRECTORY ${made}
  COMMENT "Installing the page's packages from npm"
  VERBATIM)
add_custom_command(
  OUTPUT ${made}/page_assets.cpp
  COMMAND ${NODE} ${web}/build.mjs ${made}
  DEPENDS ${made}/installed ${web}/build.mjs ${web}/tsconfig.json ${web_sources}
  COMMENT "Bundling the page"
  VERBATIM)
target_sources(tokenpace_render PRIVATE ${made}/page_assets.cpp)
set_source_files_properties(${made}/page_assets.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
