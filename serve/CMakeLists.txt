# `flexor serve`, which the command links. It is a client of the public API, and the library needs nothing of it.
add_subdirectory(format)
require_modules(SERVER_NEEDS libevent_extra libevent_core libnghttp2)
require_modules(MESSAGE_NEEDS libprotobuf-c)
# Archives come first, since loading these three would add a tenth to the time that every other command takes to start.
foreach(name event_extra event_core nghttp2)
  find_library(SERVER_LIBRARY_${name} NAMES lib${name}.a ${name} HINTS ${SERVER_NEEDS_LIBRARY_DIRS} REQUIRED)
  list(APPEND server_libraries ${SERVER_LIBRARY_${name}})
endforeach()
set(server_libraries ${server_libraries} PARENT_SCOPE)

add_custom_command(
  OUTPUT serving.pb-c.c serving.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} -I${CMAKE_CURRENT_SOURCE_DIR} serving.proto
  DEPENDS serving.proto)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/serving.pb-c.c PROPERTIES COMPILE_OPTIONS
                                                                                  "-ffunction-sections;-fdata-sections")

file(GLOB server_sources CONFIGURE_DEPENDS *.c)
add_library(server STATIC ${server_sources} serving.pb-c.c)
target_include_directories(server SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR} ${SERVER_NEEDS_INCLUDE_DIRS})
target_link_libraries(server PUBLIC serve_format ${server_libraries} PkgConfig::MESSAGE_NEEDS Threads::Threads m)
