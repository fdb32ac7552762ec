# Installs the C library, with files for find_package and pkg-config that hold wherever the prefix is moved.
include(CMakePackageConfigHelpers)

set_target_properties(flexor_shared PROPERTIES EXPORT_NAME flexor)
install(TARGETS flexor_shared flexor_static EXPORT flexor)
install(DIRECTORY include/flexor TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/flexor)
install(EXPORT flexor NAMESPACE flexor:: FILE flexor-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(flexor-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/flexor-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN library_needs " " private_libraries)
configure_file(cmake/flexor.pc.in flexor.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/flexor.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
