/* The slices that a checkpoint's tensors are split into. */
#pragma once

#include "tf/format/proto.h"

/* A box within a tensor. */
typedef struct fx_box {
    fx_shape shape;
    int64_t starts[FX_MAX_RANK];
} fx_box;

/* Each is false unless the slice is well formed, and lies within the shape. The text is as for fx_checkpoint_read. */
bool fx_box_from_text(const char *text, const fx_shape *whole, fx_box *box);
bool fx_box_from_message(const FxPb__Slice *slice, const fx_shape *whole, fx_box *box);

/* The whole shape that the text of a slice starts with, if it is well formed. `part` is the slice's own shape. */
fx_shape fx_whole_from_text(const char *text, const fx_shape *part);

/* May raise. */
FxPb__Slice *fx_box_message(fx_arena *arena, const fx_box *box);

/* What both hold, which may be empty. */
fx_box fx_box_overlap(const fx_box *a, const fx_box *b);

/* Copies the elements that both boxes hold, between tensors that hold just those boxes. */
void fx_box_copy(fx_tensor *to, const fx_box *to_box, const fx_tensor *from, const fx_box *from_box);

/* The key of a stored slice, which fx_box_from_message has accepted. May raise. */
fx_bytes fx_slice_key(fx_arena *arena, const char *name, const FxPb__Slice *slice);
