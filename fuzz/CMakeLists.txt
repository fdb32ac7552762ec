# One libFuzzer program for each target. fuzz/run.sh runs them on what fuzz/make_seeds.py writes.
add_library(fuzz_support STATIC harness.c mutate.c)
target_link_libraries(fuzz_support PUBLIC flexor_internal)
target_compile_options(flexor_core PRIVATE -fsanitize=fuzzer-no-link)
# The kernels are one source, so only the build of them that run.sh chooses is checked.
list(REMOVE_ITEM instruction_sets avx2 neon)
foreach(name ${instruction_sets})
  target_compile_options(flexor_${name} PRIVATE -fno-sanitize=all)
endforeach()

# A target's program is built from the file of its name, or else from the files that follow.
function(add_fuzzer name)
  add_executable(fuzz_${name} $<$<NOT:$<BOOL:${ARGN}>>:${name}.c> ${ARGN})
  target_compile_definitions(fuzz_${name} PRIVATE FUZZ_MODEL="${CMAKE_CURRENT_BINARY_DIR}/seeds/${name}.pb")
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_fuzzer(graph)
add_fuzzer(text)
add_fuzzer(ops)
add_fuzzer(scope)
add_fuzzer(checkpoint)
target_link_options(fuzz_checkpoint PRIVATE LINKER:--wrap=fx_crc_matches)
add_fuzzer(example decoder.c)
add_fuzzer(wav decoder.c)
add_fuzzer(image decoder.c)
add_fuzzer(npy npy.c ../cli/npy.c)
target_compile_options(fuzz_npy PRIVATE -fsanitize=fuzzer-no-link)
