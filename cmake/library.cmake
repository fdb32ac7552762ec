# libflexor, shared and static. flexor_internal is the same code with every name visible, for tests.
find_package(Threads REQUIRED)
find_program(PROTOC_C protoc-c)
require(PROTOC_C protoc-c)
require_modules(DEPENDENCIES libprotobuf-c snappy sleef re2 libutf8proc libpng libjpeg zlib kissfft-float)
find_library(FARMHASH farmhash)
require(FARMHASH "the library farmhash")
# Plain flags, which the installed files for CMake and pkg-config pass on to a user of the static library.
set(library_needs ${DEPENDENCIES_LDFLAGS} -lfarmhash -lstdc++ -lm -ldl -pthread)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS src/*.proto)
foreach(schema ${schemas})
  cmake_path(GET schema STEM stem)
  cmake_path(GET schema PARENT_PATH folder)
  add_custom_command(
    OUTPUT ${generated}/${stem}.pb-c.c ${generated}/${stem}.pb-c.h
    COMMAND ${PROTOC_C} --c_out=${generated} -I${folder} ${stem}.proto
    DEPENDS ${schema})
  list(APPEND parsers ${generated}/${stem}.pb-c.c)
endforeach()

# Writes a line for each C file of a folder, in which \1 stands for the file's name.
function(list_files folder line output)
  file(GLOB lines CONFIGURE_DEPENDS ${folder}/*.c)
  list(TRANSFORM lines REPLACE ".*/(.*)\\.c" "${line}")
  list(JOIN lines "\n" lines)
  file(CONFIGURE OUTPUT ${generated}/${output} CONTENT "${lines}\n")
endfunction()
list_files(src/tf/ops "FAMILY(fx_tf_\\1_ops)" families.inc)
list_files(src/cpu/ops "TABLE(fx_cpu_\\1_kernels)" kernel_tables.inc)
list_files(src/cuda/ops "TABLE(fx_cuda_\\1_kernels)" cuda_tables.inc)

file(GLOB cuda_files CONFIGURE_DEPENDS src/cuda/kernel/*)
add_custom_command(
  OUTPUT ${generated}/cuda_files.c
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/src -DOUTPUT=${generated}/cuda_files.c -P
          ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
  DEPENDS ${cuda_files} cmake/embed_kernels.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c src/*.cc)
file(GLOB isa_sources CONFIGURE_DEPENDS src/cpu/kernel/isa/*.c)
list(REMOVE_ITEM sources ${isa_sources})

add_library(flexor_core OBJECT ${sources} ${parsers} ${generated}/cuda_files.c)
target_include_directories(flexor_core PUBLIC include src)
target_include_directories(flexor_core SYSTEM PUBLIC ${generated})
require_headers(flexor_core gif_lib.h webp/demux.h)
target_link_libraries(flexor_core PUBLIC PkgConfig::DEPENDENCIES ${FARMHASH} Threads::Threads stdc++ m ${CMAKE_DL_LIBS})
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64")
  # GCC would clear a shape with `rep stos`, whose start alone costs a tenth of a small step.
  target_compile_options(flexor_core PRIVATE -mstringop-strategy=libcall)
endif()
set_source_files_properties(src/cpu/kernel/carry.c src/cpu/kernel/scan.c PROPERTIES
                            COMPILE_OPTIONS "-fopenmp-simd;$<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>")
# Most of the functions that protoc-c writes are never called, and so the linker can drop them with their strings.
set_source_files_properties(${parsers} PROPERTIES COMPILE_OPTIONS "-ffunction-sections;-fdata-sections")
# These are built for size. They only call the builder or the writer, or run once for a graph and take little of that
# time, or have shape rules that cost little beside their kernels.
file(
  GLOB cold
  RELATIVE ${PROJECT_SOURCE_DIR}
  src/hlo/*/*.c src/ops/alignment/*.c src/ops/tokens/*.c src/ops/state/temporary_table.c src/tf/lower/missing.c
  src/tf/*.c src/tf/ops/*.c src/tf/save/*.c src/tf/format/diagnose.c src/tf/format/debug_info.c
  src/tf/format/checkpoint_writer.c src/tf/format/signatures.c src/api/ops_*.c src/api/scope*.c src/api/suppose.c
  src/api/save.c src/api/report.c src/api/explain.c src/api/signature.c src/api/model_variables.c src/api/cuda.c
  src/base/status.c src/base/file.c src/cuda/*.c src/cuda/ops/*.c src/exec/place.c src/exec/uploads.c src/exec/capture.c
  src/graph/device.c src/graph/weights.c src/graph/broadcasting.c src/graph/verify.c src/dim/print.c src/dim/solutions.c
  src/dim/patterns.c src/api/batching.c src/report/*.c src/report/*/*.c
  src/pass/*.c src/cpu/pass/*.c src/cpu/ops/narrow.c src/cpu/ops/print.c src/cpu/ops/vocabulary.c
  src/cpu/*/lapack.c src/cpu/codec/png.c src/cpu/codec/webp.c src/cpu/ops/encode_image.c
  src/ops/index/ranges.c src/ops/list/lineage.c src/ops/control/*.c src/ops/gradient/*.c src/ops/layers/*.c
  src/ops/*/*_gradient.c src/ops/decode/*.c src/ops/image/*.c src/ops/linear/*.c src/ops/random/*.c src/ops/window/*.c
  src/ops/product/einsum.c src/ops/layout/blocks.c src/ops/shape/sequence.c src/ops/map/fractions.c
  src/ops/reduce/segment_statistics.c src/ops/map/map_formulas.c src/ops/list/list_joins.c)
set(for_size -Os)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  set(for_size -Oz) # which only picks shorter instructions, where Clang's would also stop inlining
endif()
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:${for_size}>)
# What builds graphs or launches a GPU's work is many small functions, whose unwind tables would be a fifth of their size.
# No exception crosses them. With -g they get debugging frames instead, and the path from a call to the CPU's kernels
# keeps its tables for profilers.
file(GLOB_RECURSE builders src/dim/*.c src/graph/*.c src/ops/*.c src/pass/*.c src/cpu/pass/*.c src/report/*.c
     src/front/*.c src/hlo/*.c src/tf/*.c src/api/ops_*.c src/api/scope*.c src/api/report.c src/api/suppose.c src/api/lowering.c
     src/api/batching.c src/api/op_table.c src/api/model_variables.c src/api/signature.c src/cuda/*.c)
set_property(SOURCE ${builders} ${parsers} APPEND PROPERTY COMPILE_OPTIONS
             $<$<CONFIG:Release>:-fno-asynchronous-unwind-tables>)
# Nor do they have loops that are long enough to gain from the padding that aligns code.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(dense -fno-align-functions -fno-align-jumps -fno-align-loops)
  set_property(SOURCE ${builders} ${parsers} APPEND PROPERTY COMPILE_OPTIONS "$<$<CONFIG:Release>:${dense}>")
endif()
set_source_files_properties(src/api/library.c PROPERTIES COMPILE_DEFINITIONS FX_VERSION="${PROJECT_VERSION}")
set(objects $<TARGET_OBJECTS:flexor_core>)

macro(add_instruction_set name)
  add_library(flexor_${name} OBJECT ${isa_sources})
  target_include_directories(flexor_${name} PRIVATE include src)
  target_compile_definitions(flexor_${name} PRIVATE FX_ISA=${name})
  target_compile_options(flexor_${name} PRIVATE -fopenmp-simd -fwrapv -fno-math-errno -fno-trapping-math ${ARGN})
  if(NOT FLEXOR_SANITIZE)
    target_compile_options(flexor_${name} PRIVATE -O3)
  endif()
  # One template serves signed, unsigned and floating types, and some that no vector holds, such as strings.
  target_compile_options(flexor_${name} PRIVATE -Wno-type-limits -Wno-tautological-compare
                                                $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
  target_link_libraries(flexor_${name} PRIVATE PkgConfig::DEPENDENCIES)
  list(APPEND objects $<TARGET_OBJECTS:flexor_${name}>)
  list(APPEND instruction_sets ${name})
endmacro()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_instruction_set(neon)
else()
  add_instruction_set(baseline)
  add_instruction_set(avx2 -mavx2 -mfma -mf16c)
  add_instruction_set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mprefer-vector-width=512)
endif()

add_library(flexor_internal STATIC ${objects})
target_link_libraries(flexor_internal PUBLIC flexor_core)

add_library(flexor_shared SHARED ${objects})
set_target_properties(flexor_shared PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(flexor_shared PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/symbols.map)

# The archive holds one object, in which all but the public names are local.
add_custom_command(
  OUTPUT flexor.o
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o flexor.o -Wl,--force-group-allocation,--whole-archive
          $<TARGET_FILE:flexor_internal>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --localize-hidden --keep-global-symbol=fx_* flexor.o
  DEPENDS flexor_internal
  VERBATIM)
add_library(flexor_static STATIC flexor.o)

foreach(library flexor_shared flexor_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME flexor LINKER_LANGUAGE C)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE ${library_needs})
endforeach()

# `engine` is what the command and the Python extension link. In a wheel they share one copy.
if(SKBUILD)
  set(engine flexor_shared)
  set(CMAKE_INSTALL_RPATH $ORIGIN/lib)
else()
  set(engine flexor_static)
  set_target_properties(flexor_shared PROPERTIES VERSION ${PROJECT_VERSION})
endif()
