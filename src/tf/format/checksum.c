#include "tf/format/checksum.h"

#include <pthread.h>
#include <string.h>

/* tables[k][b] is the effect of the byte b followed by k zero bytes. */
static uint32_t tables[8][256];

static void fill_tables(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
            tables[bit / 8][byte] = crc;
        }
    }
}

static uint32_t by_table(uint32_t state, const unsigned char *at, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    for (uint64_t word; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        word ^= state;
        state = 0;
        for (int k = 0; k < 8; k++)
            state ^= tables[7 - k][word >> 8 * k & 0xff];
    }
    while (size--)
        state = state >> 8 ^ tables[0][(state ^ *at++) & 0xff];
    return state;
}

#if defined(__x86_64__)
__attribute__((target("sse4.2"))) static uint32_t by_instruction(uint32_t state, const unsigned char *at, size_t size) {
    for (uint64_t word; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        state = (uint32_t)__builtin_ia32_crc32di(state, word);
    }
    while (size--)
        state = __builtin_ia32_crc32qi(state, *at++);
    return state;
}
#endif

uint32_t fx_crc32c(uint32_t crc, const void *bytes, size_t size) {
#if defined(__x86_64__)
    /* Short runs go by table, which so stays in use, and tested, on every processor. */
    if (size > 64 && __builtin_cpu_supports("sse4.2"))
        return ~by_instruction(~crc, bytes, size);
#endif
    return ~by_table(~crc, bytes, size);
}

bool fx_crc_matches(uint32_t stored, uint32_t crc) {
    return stored == fx_masked_crc(crc);
}
