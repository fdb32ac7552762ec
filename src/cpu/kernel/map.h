/* Elementwise programs. A program runs over tiles that fit the L1 cache, one prebuilt loop for each instruction. */
#pragma once

#include "cpu/kernel/kernels.h"
#include "dim/shape.h"

/* Registers are the inputs, then from FX_MAP_INPUTS on the temporaries. The last instruction writes the result. */
typedef struct fx_instruction {
    fx_loop loop;
    uint16_t operands[3], target;
} fx_instruction;

typedef struct fx_map_program {
    const fx_instruction *code;
    int length, input_count;
    uint8_t input_sizes[FX_MAP_INPUTS];
    uint8_t result_size, widest; /* of any register's elements */
} fx_map_program;

/* The loop of a function other than FX_CAST; NULL unless fx_function_takes the dtype. */
fx_loop fx_map_loop(fx_function function, fx_dtype dtype);

/* Makes a zeroed program compute an expression, and leaves one that does so as it is, so each `prepare` may call it.
 * `code` has room for an instruction for each term, and must outlive the program. */
void fx_map_bind(fx_map_program *program, fx_instruction *code, const fx_expression *expression);

/* How the inputs spread over the result, with neighbouring axes merged where all inputs treat them alike. */
typedef struct fx_map_layout {
    int rank;
    uint16_t repeats[FX_MAP_INPUTS]; /* a bit for each axis along which the input is broadcast */
    int64_t dims[FX_MAX_RANK];
} fx_map_layout;

/* The shapes are real ones that broadcast to the result's. */
void fx_map_plan(fx_map_layout *layout, const fx_shape *result, int count, const fx_shape *const *inputs);

typedef struct fx_map_job {
    const fx_map_program *program;
    const fx_map_layout *layout;
    const void *inputs[FX_MAP_INPUTS];
    void *out; /* may be an input of the same shape and element size */
} fx_map_job;

/* Computes the elements from begin up to end. False if a loop failed. */
bool fx_map_range(const fx_map_job *job, int64_t begin, int64_t end);
bool fx_map_run(const fx_map_job *job, int64_t count, int threads);

/* ---- For the epilogue of a product, which works in place on its first input: a matrix whose rows are `stride` apart
 */

/* Finds up to `most` first instructions that only add a float32 matrix or row to it, and returns how many. */
int fx_map_addends(const fx_map_job *job, int64_t stride, int most, fx_addend *addends);

/* Runs the instructions that follow the first `skipped`, which fx_map_addends found, on a block from `begin` on. */
void fx_map_block(const fx_map_job *job, int skipped, int64_t begin, int64_t rows, int64_t columns, int64_t stride);

/* Converts between any two numeric dtypes, in memory that does not overlap. False if there is no such cast. */
bool fx_convert(void *out, fx_dtype to, const void *in, fx_dtype from, int64_t count);
