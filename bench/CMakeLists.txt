# The programs that engine.py runs.
add_executable(peak peak.c)
add_executable(first_result first_result.c)
foreach(program peak first_result)
  target_link_libraries(${program} PRIVATE flexor_shared)
endforeach()

# What reading.py loads.
add_library(read_memory MODULE read_memory.c)

# These are linked to our stand-in for TensorFlow's library, and run on the real one too.
foreach(program first_result_tensorflow c_api_calls)
  add_executable(${program} ${program}.c)
  target_include_directories(${program} SYSTEM PRIVATE ${TENSORFLOW_HEADERS})
  target_link_libraries(${program} PRIVATE tensorflow)
  target_link_options(${program} PRIVATE LINKER:--enable-new-dtags)
endforeach()
