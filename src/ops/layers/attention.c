/* Scaled dot-product attention. Where heads may share keys, the scores are [batch, groups, heads of a group, queries,
 * keys], so that no key or value is repeated. */
#include <float.h>

#include "ops/index.h"
#include "ops/layers.h"
#include "ops/layout.h"
#include "ops/product.h"
#include "ops/shape.h"

enum { BATCH, TIME, HEADS, WIDTH, AXES };

/* Scalars. `shares` is how many heads a group has, or NULL if it is known to be one. */
typedef struct {
    fx_value *batch, *queries, *keys, *heads, *groups, *shares;
} sizes;

static fx_value *size_of(fx_builder *b, fx_value *x, int axis) {
    return axis == BATCH && x->shape.rank < AXES ? fx_integer(b, 1) : op_size(b, x, axis - AXES);
}

static fx_value *matching(fx_builder *b, fx_value *x, const char *name, int axis, fx_value *size, const char *other) {
    return axis == BATCH && x->shape.rank < AXES ? x : op_ensure_match(b, x, name, axis - AXES, size, other);
}

/* [batch, heads, time, width], with the heads in groups of `shares` unless that is NULL. */
static fx_value *by_heads(fx_builder *b, fx_value *x, const sizes *all, fx_value *time, fx_value *shares,
                          fx_value *width) {
    x = op_widen(b, x);
    if (!shares)
        return op_transpose(b, op_reshape(b, x, FX_VALUES(all->batch, time, all->groups, width)),
                            (fx_axes){4, {0, 2, 1, 3}});
    x = op_reshape(b, x, FX_VALUES(all->batch, time, all->groups, shares, width));
    return op_transpose(b, x, (fx_axes){5, {0, 2, 3, 1, 4}});
}

static fx_value *unless_single(fx_builder *b, fx_value *own, fx_value *size) {
    return op_exact_sizes(b, op_select(b, op_equal(b, own, fx_integer(b, 1)), fx_integer(b, 1), size));
}

/* A bias or a mask, checked and shaped to broadcast to the scores. */
static fx_value *over_scores(fx_builder *b, fx_value *x, const char *name, const sizes *all) {
    static const char *const others[] = {"the batch, or be 1", "the heads, or be 1", "the queries, or be 1",
                                         "the keys, or be 1"};
    fx_value *const wanted[] = {all->batch, all->heads, all->queries, all->keys};
    const int rank = fx_rank(b, x);
    if (rank > AXES)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its %s has rank %d, and must broadcast to [batch, heads, queries, keys]",
                      name, rank);
    fx_value *own[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        own[axis] = axis < AXES - rank ? fx_integer(b, 1) : op_size(b, x, axis - AXES);
        if (axis >= AXES - rank)
            x = op_ensure_match(b, x, name, axis - AXES, unless_single(b, own[axis], wanted[axis]), others[axis]);
    }
    if (!all->shares || rank < 3)
        return x;
    return op_reshape(b, x,
                      FX_VALUES(own[0], unless_single(b, own[1], all->groups), unless_single(b, own[1], all->shares),
                                own[2], own[3]));
}

static void check_kinds(fx_builder *b, const fx_attending *layer) {
    const int rank = fx_rank(b, layer->query);
    if (!fx_is_float(layer->query->dtype))
        fx_refuse_dtype(b, layer->query->dtype);
    if ((rank != AXES && rank != AXES - 1) || fx_rank(b, layer->key) != rank || fx_rank(b, layer->value) != rank)
        fx_build_fail(b, FX_INVALID_ARGUMENT,
                      "its query, key and value have the ranks %d, %d and %d, and must all be "
                      "[batch, time, heads, width] or all [time, heads, width]",
                      rank, layer->key->shape.rank, layer->value->shape.rank);
    if (layer->mask && layer->mask->dtype != FX_BOOL)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its mask must be bool, not %s", fx_dtype_name(layer->mask->dtype));
    if (layer->bias && !fx_is_float(layer->bias->dtype))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its bias must hold floats, not %s", fx_dtype_name(layer->bias->dtype));
}

/* Finite, so that a query which sees no key gives no NaN. */
static fx_value *unless_hidden(fx_builder *b, fx_value *seen, fx_value *scores) {
    return op_select(b, seen, scores, op_like(b, scores, -0.7 * FLT_MAX));
}

fx_value *op_attention(fx_builder *b, const fx_attending *layer) {
    check_kinds(b, layer);
    fx_value *query = layer->query, *key = layer->key, *value = layer->value, *one = fx_integer(b, 1);
    fx_value *depth = size_of(b, query, WIDTH), *width = size_of(b, value, WIDTH);
    sizes all = {size_of(b, query, BATCH), size_of(b, query, TIME), size_of(b, key, TIME), size_of(b, query, HEADS),
                 size_of(b, key, HEADS)};
    key = matching(b, matching(b, key, "key", BATCH, all.batch, "the query"), "key", WIDTH, depth, "the query");
    for (int axis = BATCH; axis < WIDTH; axis++)
        value = matching(b, value, "value", axis, size_of(b, key, axis), "the key");
    if (query->shape.dims[query->shape.rank - 2] != key->shape.dims[key->shape.rank - 2]) {
        fx_value *divisor = op_exact_sizes(b, op_maximum(b, all.groups, one));
        all.shares = op_exact_sizes(b, op_binary(b, FX_FLOOR_DIV, all.heads, divisor));
        query = matching(b, query, "query", HEADS, op_exact_sizes(b, op_mul(b, all.groups, all.shares)),
                         "a multiple of the key's heads");
    }

    fx_value *shared = all.shares ? one : NULL;
    /* The fused step applies a constant scale to the query. So one that only a run knows gives the same bits here. */
    query = op_widen(b, query);
    fx_value *scale = layer->scale ? op_cast(b, op_ensure_rank(b, layer->scale, 0), query->dtype)
                                   : op_unary(b, FX_RSQRT, op_cast(b, op_maximum(b, depth, one), query->dtype));
    fx_value *scores = op_matmul(b, by_heads(b, op_mul(b, query, scale), &all, all.queries, all.shares, depth),
                                 by_heads(b, key, &all, all.keys, shared, depth), false, true);
    if (layer->bias)
        scores = op_add(b, scores, op_cast(b, over_scores(b, layer->bias, "bias", &all), scores->dtype));
    if (layer->mask)
        scores = unless_hidden(b, over_scores(b, layer->mask, "mask", &all), scores);
    if (layer->is_causal) {
        fx_value *own_position = op_expand_dims(b, op_positions(b, all.queries), 1);
        scores = unless_hidden(b, op_binary(b, FX_LESS_EQUAL, op_positions(b, all.keys), own_position), scores);
    }

    fx_value *mixed =
        op_matmul(b, op_softmax(b, scores, false), by_heads(b, value, &all, all.keys, shared, width), false, false);
    mixed = op_transpose(b, mixed, all.shares ? (fx_axes){5, {0, 3, 1, 2, 4}} : (fx_axes){4, {0, 2, 1, 3}});
    fx_value *result[] = {all.batch, all.queries, all.heads, width};
    const int rank = layer->query->shape.rank;
    return op_cast(b, op_reshape(b, mixed, rank, result + AXES - rank), layer->query->dtype);
}
