find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(_native MODULE ${native_sources})
target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030b0000)
target_link_libraries(_native PRIVATE flexor_static Python::Module)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_native PROPERTIES PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY flexor)

if(SKBUILD)
  install(TARGETS _native DESTINATION flexor)
else()
  # With links to the sources beside the extension, this build folder serves as a PYTHONPATH.
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} flexor/*.py)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/flexor)
  foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
endif()
