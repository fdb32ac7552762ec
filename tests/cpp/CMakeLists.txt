# The C++ headers, as a user has them: on the shared library, in several translation units, and with more warnings than
# the project's own code gets.
add_executable(cpp_test_wrapper test_tensors.cc test_models_and_graphs.cc)
target_compile_options(cpp_test_wrapper PRIVATE -O0 -Wpedantic -Wconversion -Wsign-conversion -Wunused-parameter
                                                -Wmissing-field-initializers)
set_target_properties(cpp_test_wrapper PROPERTIES CXX_EXTENSIONS OFF)
target_link_libraries(cpp_test_wrapper PRIVATE flexor_shared PkgConfig::CMOCKA)
add_test(NAME cpp_test_wrapper COMMAND cpp_test_wrapper WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

add_executable(cpp_call_function call_function.cc)
target_compile_options(cpp_call_function PRIVATE -O0)
target_link_libraries(cpp_call_function PRIVATE flexor_shared)
