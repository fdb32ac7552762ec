#include "crc32c.h"

#include <string.h>

#define REFLECTED_POLYNOMIAL 0x82f63b78

void make_crc_tables(crc_tables *tables) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int place = 0; place < 8; place++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? REFLECTED_POLYNOMIAL : 0);
            tables->of[place][byte] = crc;
        }
    }
}

uint32_t crc32c(const crc_tables *tables, const char *bytes, size_t size) {
    uint32_t crc = UINT32_MAX;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        word ^= crc;
        crc = 0;
#pragma GCC unroll 8
        for (int place = 0; place < 8; place++)
            crc ^= tables->of[7 - place][word >> 8 * place & 255];
    }
    for (; at < size; at++)
        crc = crc >> 8 ^ tables->of[0][(crc ^ (uint8_t)bytes[at]) & 255];
    return ~crc;
}
