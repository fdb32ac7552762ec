/* The Philox 4x32-10 generator of Salmon, Moraes, Dror and Shaw. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Fills memory with the blocks of 16 bytes that a key gives for a counter, and for each counter after it. */
void fx_philox(void *out, size_t bytes, uint64_t key, const uint64_t counter[2], int threads);
