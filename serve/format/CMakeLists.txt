# The formats that the server and `flexor run` share. A client of the public API.
require_modules(FORMAT_NEEDS libutf8proc zlib)

file(GLOB format_sources CONFIGURE_DEPENDS *.c *.cc)
add_library(serve_format STATIC ${format_sources})
target_include_directories(serve_format PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(serve_format PUBLIC PkgConfig::FORMAT_NEEDS m)
require_headers(serve_format rapidjson/reader.h)
if(FLEXOR_FUZZ)
  target_compile_options(serve_format PUBLIC -fsanitize=fuzzer-no-link)
  target_compile_definitions(serve_format PUBLIC FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()
