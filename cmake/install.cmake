# Installs the C library, with files for find_package and pkg-config that hold wherever the prefix is moved.
include(CMakePackageConfigHelpers)

set_target_properties(flexor_shared PROPERTIES EXPORT_NAME flexor)
if(SKBUILD)
  # A wheel holds no links, so the name that the linker looks for is a script.
  install(TARGETS flexor_shared EXPORT flexor LIBRARY NAMELINK_SKIP)
  file(CONFIGURE OUTPUT scripts/libflexor.so CONTENT "INPUT(libflexor.so.${PROJECT_VERSION_MAJOR})\n")
  install(FILES ${PROJECT_BINARY_DIR}/scripts/libflexor.so TYPE LIB)
else()
  install(TARGETS flexor_shared flexor_static EXPORT flexor)
  list(JOIN library_needs " " private_libraries)
endif()
install(DIRECTORY include/flexor TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/flexor)
install(EXPORT flexor NAMESPACE flexor:: FILE flexor-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(flexor-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/flexor-config-version.cmake DESTINATION ${package_folder})

if(FLEXOR_PYTHON AND NOT SKBUILD) # for flexor.get_cmake_dir() in a build folder
  set(built_folder ${PROJECT_BINARY_DIR}/python/flexor/lib/cmake/flexor)
  export(TARGETS flexor_shared NAMESPACE flexor:: FILE ${built_folder}/flexor-config.cmake)
  file(COPY ${PROJECT_BINARY_DIR}/flexor-config-version.cmake DESTINATION ${built_folder})
endif()

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/flexor.pc.in flexor.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/flexor.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
