/* Hashes and crosses of features. A hash is the 64 bits of an int64. */
#pragma once

#include "ops/strings.h"

typedef enum fx_hasher { FX_FINGERPRINT, FX_MURMUR_HASH, FX_SIP_HASH } fx_hasher;

typedef struct fx_hashing {
    int64_t hasher;
    uint64_t buckets;      /* the modulus, or 0 for none */
    uint64_t number_bytes; /* how many of its first bytes stand for a number */
} fx_hashing;

/* Of each string or number. `key` is two int64s for FX_SIP_HASH, and else NULL. */
fx_value *op_hash(fx_builder *b, fx_value *x, fx_hashing hashing, fx_value *key);

/* The fingerprint of the bytes of each slice along axis 0, as uint8 [slices, 8]. Strings, unless a slice has just
 * one, stand for their own fingerprints. */
fx_value *op_fingerprint(fx_builder *b, fx_value *x);

/* For each row, every way to pick one value from each column, with the last column varying fastest. */
fx_rows op_cross_strings(fx_builder *b, int count, const fx_rows *columns, fx_value *separator);

/* The same for hashes, which are joined after `seed` unless that is NULL. With no buckets, they are below 2^63 - 1. */
fx_rows op_cross_hashes(fx_builder *b, int count, const fx_rows *columns, fx_value *seed, fx_value *buckets);
