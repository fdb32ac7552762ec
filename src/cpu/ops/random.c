/* The Philox 4x32-10 generator of Salmon, Moraes, Dror and Shaw: 16 bytes for a key and each value of a counter. */
#include <string.h>

#include "base/threads.h"
#include "graph/backend.h"
#include "ops/random/primitives.h"

/* Blocks are made in groups, so that their chains of multiplications overlap. */
enum { ROUNDS = 10, BLOCK_BYTES = 16, GROUP = 16, GROUP_BYTES = GROUP * BLOCK_BYTES };

typedef struct {
    char *out;
    int64_t bytes;
    uint64_t key, low, high;
} filling;

static void make_group(const filling *job, uint64_t first, uint32_t blocks[GROUP][4]) {
    uint32_t words[4][GROUP], key[] = {(uint32_t)job->key, (uint32_t)(job->key >> 32)};
    for (int i = 0; i < GROUP; i++) {
        uint64_t low = job->low + first + (uint64_t)i, high = job->high + (low < job->low);
        words[0][i] = (uint32_t)low;
        words[1][i] = (uint32_t)(low >> 32);
        words[2][i] = (uint32_t)high;
        words[3][i] = (uint32_t)(high >> 32);
    }
    for (int round = 0; round < ROUNDS; round++, key[0] += 0x9E3779B9, key[1] += 0xBB67AE85)
        for (int i = 0; i < GROUP; i++) {
            uint64_t left = UINT64_C(0xD2511F53) * words[0][i], right = UINT64_C(0xCD9E8D57) * words[2][i];
            words[0][i] = (uint32_t)(right >> 32) ^ words[1][i] ^ key[0];
            words[1][i] = (uint32_t)right;
            words[2][i] = (uint32_t)(left >> 32) ^ words[3][i] ^ key[1];
            words[3][i] = (uint32_t)left;
        }
    for (int i = 0; i < GROUP; i++)
        for (int word = 0; word < 4; word++)
            blocks[i][word] = words[word][i];
}

static void fill_groups(void *context, int64_t begin, int64_t end) {
    const filling *job = context;
    for (int64_t group = begin; group < end; group++) {
        uint32_t blocks[GROUP][4];
        make_group(job, (uint64_t)group * GROUP, blocks);
        memcpy(job->out + group * GROUP_BYTES, blocks, (size_t)fx_min(GROUP_BYTES, job->bytes - group * GROUP_BYTES));
    }
}

static fx_status bits_run(fx_call *call) {
    const fx_tensor *out = call->outputs[0];
    const uint64_t *key = call->inputs[0]->data, *counter = call->inputs[1]->data;
    filling job = {out->data, (int64_t)fx_tensor_bytes(out), *key, counter[0], counter[1]};
    fx_parallel_ranges(call->runtime->threads, fx_ceil_div(job.bytes, GROUP_BYTES), (int64_t)ROUNDS * GROUP_BYTES,
                       fill_groups, &job);
    return FX_OK;
}

static fx_status advance_run(fx_call *call) {
    fx_stream *stream = *(fx_stream *const *)call->attributes;
    uint64_t *counter = call->outputs[0]->data, samples = *(const uint64_t *)call->inputs[0]->data;
    counter[0] = atomic_fetch_add(&stream->low_counter, samples * FX_BLOCKS_PER_SAMPLE);
    counter[1] = stream->high_counter;
    return FX_OK;
}

/* The caller holds the mutex. */
static fx_status step_generator(fx_call *call, fx_variable *state) {
    if (!state->value.data || state->value.shape.rank != 1 || state->value.count < FX_GENERATOR_WORDS)
        return fx_reject("the variable '%s' does not hold a vector of at least %d elements", state->name,
                         FX_GENERATOR_WORDS);
    memcpy(call->outputs[0]->data, state->value.data, fx_tensor_bytes(call->outputs[0]));
    fx_tensor next;
    FX_TRY(fx_tensor_copy(&next, &state->value, &call->runtime->pool));
    uint64_t *counter = next.data, blocks = *(const uint64_t *)call->inputs[0]->data * FX_BLOCKS_PER_SAMPLE;
    counter[0] += blocks;
    counter[1] += counter[0] < blocks;
    fx_status status = fx_variable_store(state, &next, &call->runtime->pool);
    fx_tensor_release(&next, &call->runtime->pool);
    return status;
}

static fx_status generator_run(fx_call *call) {
    fx_variable *state = *(fx_variable *const *)call->attributes;
    fx_lock(&state->mutex);
    fx_status status = step_generator(call, state);
    fx_unlock(&state->mutex);
    return status;
}

const fx_kernel fx_cpu_random_kernels[] = {
    {&fx_op_random_bits, bits_run},
    {&fx_op_advance_stream, advance_run},
    {&fx_op_advance_generator, generator_run},
    {0},
};
