/* The checksum of TFRecord files. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What each byte adds, by how many bytes of its word follow it. */
typedef struct {
    uint32_t of[8][256];
} crc_tables;

void make_crc_tables(crc_tables *tables);
uint32_t crc32c(const crc_tables *tables, const char *bytes, size_t size);
