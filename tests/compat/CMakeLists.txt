# A client of TensorFlow's C API, built against the headers in TensorFlow's wheel and linked to our library.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
find_path(TENSORFLOW_HEADERS tensorflow/c/c_api.h HINTS ${Python_SITEARCH}/tensorflow/include REQUIRED)

file(GLOB client_sources CONFIGURE_DEPENDS *.c)
add_executable(client ${client_sources})
target_include_directories(client SYSTEM PRIVATE ${TENSORFLOW_HEADERS})
target_link_libraries(client PRIVATE tensorflow tensorflow_framework Threads::Threads)
