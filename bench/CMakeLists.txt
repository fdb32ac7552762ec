# The programs that engine.py runs.
add_executable(peak peak.c)
add_executable(first_result first_result.c)
foreach(program peak first_result)
  target_link_libraries(${program} PRIVATE flexor_shared)
endforeach()

# What reading.py loads.
add_library(read_memory MODULE read_memory.c)

# It is linked to our stand-in for TensorFlow's library, and run on the real one too.
add_executable(first_result_tensorflow first_result_tensorflow.c)
target_include_directories(first_result_tensorflow SYSTEM PRIVATE ${TENSORFLOW_HEADERS})
target_link_libraries(first_result_tensorflow PRIVATE tensorflow)
target_link_options(first_result_tensorflow PRIVATE LINKER:--enable-new-dtags)
