#include "cpu/kernel/random.h"

#include <string.h>

#include "base/memory.h"
#include "base/threads.h"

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

void fx_philox(void *out, size_t bytes, uint64_t key, const uint64_t counter[2], int threads) {
    filling job = {out, (int64_t)bytes, key, counter[0], counter[1]};
    fx_parallel_ranges(threads, fx_ceil_div(job.bytes, GROUP_BYTES), (int64_t)ROUNDS * GROUP_BYTES, fill_groups, &job);
}
