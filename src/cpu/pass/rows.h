/* The two halves of the pass that packs rows, as cpu/ops/rows.h describes them. The first works back through a region
 * to find which rows of each value are needed, and the second rebuilds the region to compute only those. */
#pragma once

#include "cpu/ops/attention.h"
#include "cpu/ops/rows.h"
#include "ops/product/primitives.h"

enum { FX_MOST_ROW_SETS = 256 };

typedef enum fx_rows_kind {
    FX_EVERY_ROW,
    FX_ROWS_NOT_ZERO, /* in `source`, which is broadcast to the rows */
    FX_ROWS_ZERO,
    FX_ROWS_NAMED, /* by the indices in `source` */
    FX_ROWS_SLICED,
    FX_ROWS_SEEN, /* as keys, by the first part as queries */
    FX_ROWS_OF_BOTH
} fx_rows_kind;

/* Some of the rows of a batch and a time, which only a run will know. */
typedef struct fx_row_set {
    fx_rows_kind kind;
    fx_dim batch, time;
    fx_value *source;
    fx_row_naming naming;
    fx_dim begin, count; /* of a slice. The first is a number, or that plus the time. */
    struct fx_row_set *parts[2];
    fx_seen_keys_attributes seeing;
    fx_value *masks[FX_MOST_SCORE_STEPS];

    uint64_t includes[FX_MOST_ROW_SETS / 64]; /* a bit for each set that is known to lie within it */
    fx_value *flags, *flags_in_doubt;         /* once they are built. The second has every row where there is doubt. */
} fx_row_set;

/* Those rows of a value, which has its time along that axis. With no set, all of the value. */
typedef struct fx_rows {
    fx_row_set *set;
    int axis;
} fx_rows;

/* What is known of one node. */
typedef struct fx_row_step {
    fx_rows own;                 /* the rows of its outputs that it can compute by themselves, if not all are needed */
    fx_rows *inputs;             /* what it reads of each; NULL for all of all */
    int batch_label, time_label; /* of attention */
    bool packs;
} fx_row_step;

/* What is known of one value. */
typedef struct fx_row_value {
    int moves; /* the longest chain of nodes that would have to move for it to precede its region's first product */

    /* Of the uses that the first half has met: how many they are, whether one reads elements, and which. */
    int uses;
    bool is_read;
    fx_rows read;

    bool is_placed, is_checked;
    fx_rows packed_rows;
    fx_value *packed;
} fx_row_value;

typedef struct fx_row_needs {
    fx_builder *b;
    fx_region *region;
    fx_node **nodes; /* as they were */
    int node_count;
    fx_row_value *values; /* by id, for those that there were */
    int value_count;
    fx_row_step *steps; /* for each of the nodes */
    FX_VECTOR(fx_row_set *) sets;
} fx_row_needs;

enum { FX_CANNOT_MOVE = 64 };

/* The ops whose work makes packing pay. */
static inline bool fx_is_heavy(const fx_node *node) {
    return node->op == &fx_op_matmul || node->op == &fx_op_attention;
}

/* Whether a value can be had before any row is packed. */
static inline bool fx_comes_early(const fx_row_needs *needs, const fx_value *value) {
    return value->node->region != needs->region || fx_is_known(value) ||
           (value->id < needs->value_count && needs->values[value->id].moves < FX_CANNOT_MOVE);
}

/* Such a value that has an axis of this size, which it stores; or NULL. */
fx_value *fx_early_value_of_size(const fx_row_needs *needs, fx_dim size, int *axis);

/* Fills the sets and the steps. */
void fx_find_needed_rows(fx_row_needs *needs);
