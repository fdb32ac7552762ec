# The command. It is a client of the public API.
require_modules(COMMAND_NEEDS jansson libzip)

file(GLOB command_sources CONFIGURE_DEPENDS *.c)
add_executable(flexor ${command_sources})
target_link_libraries(flexor PRIVATE server ${engine} PkgConfig::COMMAND_NEEDS)
set_target_properties(flexor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(page.c PROPERTIES OBJECT_DEPENDS ${PAGE} COMPILE_DEFINITIONS PAGE="${PAGE}")
file(RELATIVE_PATH to_compat ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/flexor/compat)
set_source_files_properties(compat_dir.c PROPERTIES COMPILE_DEFINITIONS INSTALLED_COMPAT="${to_compat}")

install(TARGETS flexor)
