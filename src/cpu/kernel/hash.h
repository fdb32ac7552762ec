/* The hashes whose bits TensorFlow's ops promise. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* FarmHash's Fingerprint64. */
uint64_t fx_fingerprint(const void *bytes, size_t size);

/* One fingerprint from two, whose order matters. */
uint64_t fx_join_fingerprints(uint64_t first, uint64_t second);

/* MurmurHash64A, with TensorFlow's seed. */
uint64_t fx_murmur_hash(const void *bytes, size_t size);

/* SipHash-2-4. */
uint64_t fx_sip_hash(const uint64_t key[2], const void *bytes, size_t size);
