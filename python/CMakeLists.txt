find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
require(Python_FOUND "Python 3.11 or later with its headers")

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(_native MODULE ${native_sources})
target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030b0000)
target_link_libraries(_native PRIVATE flexor_static Python::Module)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_native PROPERTIES PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY flexor)

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(WARNING "Without CMAKE_CROSSCOMPILING_EMULATOR the ops lack their types and most of their help.")
else()
  set(descriptions ${CMAKE_CURRENT_BINARY_DIR}/flexor/_ops.pyi ${CMAKE_CURRENT_BINARY_DIR}/flexor/_docstrings.txt)
  file(GLOB help CONFIGURE_DEPENDS help/*.txt)
  add_executable(list_ops list_ops.c)
  target_link_libraries(list_ops PRIVATE flexor_static)
  add_custom_command(
    OUTPUT ${descriptions}
    COMMAND list_ops ops.tsv
    COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/describe_ops.py ops.tsv flexor
    DEPENDS list_ops describe_ops.py ${help}
    VERBATIM)
  add_custom_target(describe_ops DEPENDS ${descriptions})
  add_dependencies(_native describe_ops)
endif()

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/flexor)
configure_file(${PAGE} flexor/_page.html COPYONLY)
if(SKBUILD)
  install(TARGETS _native DESTINATION flexor)
  install(FILES ${descriptions} ${CMAKE_CURRENT_BINARY_DIR}/flexor/_page.html DESTINATION flexor)
  install(PROGRAMS launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME flexor)
else()
  # With links to the sources beside the extension, this build folder serves as a PYTHONPATH, and mypy checks it.
  file(GLOB_RECURSE old_files ${CMAKE_CURRENT_BINARY_DIR}/flexor/*)
  foreach(old ${old_files})
    if(IS_SYMLINK ${old})
      file(REMOVE ${old})
    endif()
  endforeach()
  file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} flexor/*.py flexor/*.pyi)
  foreach(module ${modules})
    get_filename_component(package ${module} DIRECTORY)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${package})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
  file(TOUCH ${CMAKE_CURRENT_BINARY_DIR}/flexor/py.typed)
endif()
