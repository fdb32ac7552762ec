# Each C or C++ file is a program that uses the shared library. tests/test_examples.py runs them.
file(GLOB_RECURSE programs CONFIGURE_DEPENDS *.c *.cc)
foreach(source ${programs})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE flexor_shared m)
endforeach()
