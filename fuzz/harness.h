/* What the fuzz targets share. Any failure that the library reports is fine; a crash, a leak or a hang is a finding. */
#pragma once

#include <flexor/flexor.h>

#include "tf/format/proto.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* Frees the status, and tells whether it was FX_OK. */
bool succeeded(fx_status status);

/* Limits small enough that whatever keeps within them is quick. */
const fx_options *fuzz_options(void);

/* Writes a file in a folder of this process's own. The path lasts until the next call. */
const char *write_scratch(const char *name, const void *data, size_t size);

/* Reads every byte of the outputs, so that the sanitizers see any that are not there, and frees them. */
void consume(size_t count, fx_tensor **outputs);

/* Asks for all that is known of a signature, and runs it twice. NULL inputs are made up. */
void exercise(fx_signature *signature, fx_tensor *const *inputs);

/* Loads a model from these bytes, and exercises each of its signatures. */
void exercise_file(const uint8_t *data, size_t size);

/* ---- mutate.c ---- */

/* A number below `bound`, and one at or near some edge. */
uint32_t pick(uint64_t *random, size_t bound);
int64_t edge_integer(uint64_t *random);
double edge_real(uint64_t *random);

/* Changes a few fields of an encoded message, and returns its new size; 0 if it is not such a message. */
size_t mutate_message(const ProtobufCMessageDescriptor *type, uint8_t *data, size_t size, size_t most, unsigned seed);
