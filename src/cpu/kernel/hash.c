#include "cpu/kernel/hash.h"

#include <string.h>

#define MURMUR_FACTOR UINT64_C(0xc6a4a7935bd1e995)
#define MURMUR_SEED UINT64_C(0xdecafcaffe)

/* Up to eight bytes, the first of them lowest. */
static inline uint64_t word_at(const void *bytes, size_t offset, size_t size) {
    uint64_t word = 0;
    if (size)
        memcpy(&word, (const char *)bytes + offset, size);
    return word;
}

static uint64_t fold(uint64_t word) {
    return word ^ word >> 47;
}

static uint64_t murmur_step(uint64_t hash, uint64_t word) {
    return (hash ^ fold(word * MURMUR_FACTOR) * MURMUR_FACTOR) * MURMUR_FACTOR;
}

static uint64_t murmur_finish(uint64_t hash) {
    return fold(fold(hash) * MURMUR_FACTOR);
}

uint64_t fx_join_fingerprints(uint64_t first, uint64_t second) {
    return murmur_finish(murmur_step(first ^ MURMUR_FACTOR, second));
}

uint64_t fx_murmur_hash(const void *bytes, size_t size) {
    uint64_t hash = MURMUR_SEED ^ size * MURMUR_FACTOR;
    size_t at = 0;
    for (; size - at >= 8; at += 8)
        hash = murmur_step(hash, word_at(bytes, at, 8));
    if (at < size)
        hash = (hash ^ word_at(bytes, at, size - at)) * MURMUR_FACTOR;
    return murmur_finish(hash);
}

static inline uint64_t rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

static inline void sip_rounds(uint64_t v[4], int rounds) {
    while (rounds--) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

static inline void sip_absorb(uint64_t v[4], uint64_t word) {
    v[3] ^= word;
    sip_rounds(v, 2);
    v[0] ^= word;
}

uint64_t fx_sip_hash(const uint64_t key[2], const void *bytes, size_t size) {
    uint64_t v[4] = {key[0] ^ UINT64_C(0x736f6d6570736575), key[1] ^ UINT64_C(0x646f72616e646f6d),
                     key[0] ^ UINT64_C(0x6c7967656e657261), key[1] ^ UINT64_C(0x7465646279746573)};
    size_t at = 0;
    for (; size - at >= 8; at += 8)
        sip_absorb(v, word_at(bytes, at, 8));
    sip_absorb(v, word_at(bytes, at, size - at) | (uint64_t)size << 56);
    v[2] ^= 0xff;
    sip_rounds(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}
