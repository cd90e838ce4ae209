# Sources, commands, data and tests are all found by glob: adding a file needs no edit here.
cmake_minimum_required(VERSION 3.21)
project(gfxrun VERSION 0.1.0 DESCRIPTION "Runs language models on AMD GPUs" LANGUAGES C)

if(WIN32)
  set(OS windows)
  set(OTHER_OS linux)
else()
  set(OS linux)
  set(OTHER_OS windows)
endif()

include(cmake/compiler.cmake)
include(cmake/libraries.cmake)
include(cmake/generated.cmake)

set(ENTRY ${PROJECT_SOURCE_DIR}/src/os/${OS}/entry.c)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
list(FILTER sources EXCLUDE REGEX "^src/os/(${OTHER_OS}/|${OS}/entry\\.c)")

add_library(gfxrun_core STATIC ${sources} ${COMMAND_TABLE} ${ASSET_TABLE})
target_include_directories(gfxrun_core PUBLIC src)
target_compile_definitions(gfxrun_core PUBLIC GFXRUN_VERSION="${PROJECT_VERSION}")
target_link_libraries(gfxrun_core PUBLIC gfxrun_libraries)

# gfxrun_program(NAME [SOURCE...]): the program. A SOURCE takes the place of the library's file
# that defines the same functions, because the linker then never pulls that file in.
function(gfxrun_program name)
  add_executable(${name} ${ENTRY} ${RESOURCES} ${ARGN})
  target_link_libraries(${name} PRIVATE gfxrun_core)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(WIN32)
    target_link_options(${name} PRIVATE -municode)
  endif()
endfunction()

# Linked from every object, so that two files that define one name are an error and not a silent choice.
gfxrun_program(gfxrun $<TARGET_OBJECTS:gfxrun_core>)
include(cmake/install.cmake)
add_subdirectory(tests EXCLUDE_FROM_ALL)

# bench_NAME from each bench/NAME.c, which defines its own cli_main. Built only when asked for.
add_custom_target(benches)
file(GLOB benches CONFIGURE_DEPENDS bench/*.c)
foreach(source IN LISTS benches)
  get_filename_component(name ${source} NAME_WE)
  gfxrun_program(bench_${name} ${source})
  set_target_properties(bench_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(benches bench_${name})
endforeach()
