/* SaveV2, MergeV2Checkpoints and RestoreV2, on the paths that a run is fed and on no others.
 *
 * Such a run is lowered for that one time, with its paths as constants. Restoring then reads while it is lowered.
 * What is saved becomes further results of the program, which are written when it has run. So the shards that a saver
 * means to merge never reach the disk, and their temporary names are never worked out. */
#pragma once

#include "lowering.h"
#include "tf/format/checkpoint_writer.h"

typedef struct fx_saved {
    const char *prefix; /* NULL until a merge gives it one */
    fx_checkpoint_item item;
    fx_value *value;
} fx_saved;

typedef struct fx_saving {
    FX_VECTOR(const fx_value *) paths; /* the constants that were fed */
    bool wanted;                       /* the lowering came to one of these ops */
    fx_checkpoint *last_read;
    FX_VECTOR(fx_saved) saved;
} fx_saving;

bool fx_compat_is_saving_op(const char *type);

/* Before anything is fetched. `saving` must last as long as the lowering. May raise. */
void fx_saving_begin(fx_lowering *lowering, fx_saving *saving);

/* Appends what is to be saved to the graph's results. May raise. */
void fx_saving_end(fx_lowering *lowering, const fx_saving *saving);

/* `results` are those that were appended. May raise. */
void fx_saving_write(fx_arena *arena, const fx_saving *saving, const fx_tensor *results);
