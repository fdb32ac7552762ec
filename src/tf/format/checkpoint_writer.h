/* Writing a checkpoint that both TensorFlow and tf/format/checkpoint.h read. */
#pragma once

#include "tensor/tensor.h"
#include "tf/format/bytes.h"

typedef struct fx_checkpoint_item {
    const char *key;
    const char *slice; /* as for fx_checkpoint_read: "" unless the tensor is part of a larger one */
    const fx_tensor *tensor;
} fx_checkpoint_item;

/* Writes PREFIX.index and its shard, making the folder if need be. If this fails, or the process is killed, the prefix
 * still names a whole checkpoint: the one before, or this one. Saves into one folder wait for each other. */
fx_status fx_checkpoint_write(const char *prefix, size_t count, const fx_checkpoint_item *items);

/* A file that goes with a checkpoint, on the same file system. */
typedef struct fx_companion {
    const char *path;
    fx_bytes contents;
} fx_companion;

/* The same, and replaces the companion right after the checkpoint. Both are on the disk before either is replaced. */
fx_status fx_checkpoint_write_with(const char *prefix, size_t count, const fx_checkpoint_item *items,
                                   const fx_companion *companion);
