/* A checkpoint: PREFIX.index, and the shards PREFIX.data-00000-of-00001 and so on. Both functions may raise. */
#pragma once

#include "base/file.h"
#include "base/table.h"
#include "tensor/tensor.h"

typedef struct fx_checkpoint {
    fx_arena *arena;
    const char *prefix, *index_path;
    fx_table entries, shards;
    int shard_count;
} fx_checkpoint;

/* The checkpoint, its open files and the tensors that are read belong to the arena. */
fx_checkpoint *fx_checkpoint_open(fx_arena *arena, const char *prefix);

/* Verifies the tensor's checksum. */
const fx_tensor *fx_checkpoint_read(fx_checkpoint *checkpoint, const char *key);
