#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Extends a CRC-32C, which starts from 0, over more bytes. */
uint32_t fx_crc32c(uint32_t crc, const void *bytes, size_t size);

/* The form in which checkpoints store one. */
static inline uint32_t fx_masked_crc(uint32_t crc) {
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}

/* Every check of a stored one goes through this, which the fuzzer replaces. */
bool fx_crc_matches(uint32_t stored, uint32_t crc);

/* The length of a string counts as four bytes, or eight if it needs them. */
static inline uint32_t fx_crc32c_length(uint32_t crc, uint64_t length) {
    return fx_crc32c(crc, &length, length <= UINT32_MAX ? sizeof(uint32_t) : sizeof length);
}
