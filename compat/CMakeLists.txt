# The stand-ins for TensorFlow's two libraries. They install in a folder of their own, so as never to shadow the real ones.
file(GLOB compat_sources CONFIGURE_DEPENDS *.c)
add_custom_command(
  OUTPUT ${generated}/registry.pb-c.c ${generated}/registry.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/src/tf/format
          registry.proto
  DEPENDS registry.proto)
list(APPEND compat_sources ${generated}/registry.pb-c.c)
add_library(tensorflow SHARED ${compat_sources})
target_link_libraries(tensorflow PRIVATE flexor_internal ${archives})
target_link_options(tensorflow PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/symbols.map LINKER:-Bsymbolic)
set_target_properties(tensorflow PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)

# Some of the API is in the real framework library. Ours is empty, and brings in the other.
file(CONFIGURE OUTPUT framework.c CONTENT "typedef int nothing;\n")
add_library(tensorflow_framework SHARED ${CMAKE_CURRENT_BINARY_DIR}/framework.c)
target_link_libraries(tensorflow_framework PRIVATE -Wl,--no-as-needed tensorflow)
set_target_properties(tensorflow tensorflow_framework PROPERTIES SOVERSION 2 INSTALL_RPATH $ORIGIN)

if(SKBUILD)
  # A wheel holds no links, so the names that the linker looks for are scripts.
  install(TARGETS tensorflow tensorflow_framework LIBRARY DESTINATION flexor/compat NAMELINK_SKIP)
  foreach(library tensorflow tensorflow_framework)
    file(CONFIGURE OUTPUT scripts/lib${library}.so CONTENT "INPUT(lib${library}.so.2)\n")
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/scripts/lib${library}.so DESTINATION flexor/compat)
  endforeach()
else()
  install(TARGETS tensorflow tensorflow_framework LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/flexor/compat)
endif()
