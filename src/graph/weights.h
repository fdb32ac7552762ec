/* The weight store holds each large constant of a model once, for all of the model's graphs and programs.
 *
 * A graph names a weight and has none of its elements. An op on weights is not folded: it gives a derived weight, which
 * the store knows by the op and its inputs, and which is computed when a program first needs it. If a kernel can undo
 * that op, as with packing, the result replaces the original, in place where the kernel can do that. That holds
 * too for the rounding that a model's options ask for: later programs that need the plain weight get the rounded
 * values.
 *
 * One thread at a time may use a store, or build on a graph that has one. All of this may raise. */
#pragma once

#include "graph/builder.h"

/* The elements alone. A value gives them their dtype and shape, so that reshapes share one weight. */
typedef struct fx_weight fx_weight;

/* A constant of no more elements is never a weight, and people's graphs fold no larger one of floats. */
enum { FX_SMALL_CONSTANT = 1024 };

/* Start from the first three fields. */
typedef struct fx_weight_store {
    fx_arena *arena;
    /* Drops the programs that are not running, so that what they hold can be rearranged. May be NULL. */
    void (*drop_programs)(void *programs);
    void *programs;
    fx_dtype rounds_to; /* FX_INT8 or FX_BFLOAT16 if a back end is to round matrices of floats to that */
    fx_table known;
    FX_VECTOR(fx_weight *) all;
} fx_weight_store;

/* ---- For front ends ---- */

/* Whether such a constant belongs in a store. Inference and passes read the elements of all others. */
bool fx_is_weight_dtype(fx_dtype dtype);
bool fx_is_weight_like(fx_dtype dtype, const fx_shape *shape);

/* Moves a tensor's elements to a new weight, leaving the tensor none. Data that it borrows must outlive the store. */
fx_weight *fx_weight_adopt(fx_weight_store *store, fx_tensor *tensor);

/* In a graph that has no store, this is a plain constant. */
fx_value *fx_weight_value(fx_builder *b, fx_weight *weight, fx_dtype dtype, const fx_shape *shape);

/* Whether the store has only a rounded form of it, and so cannot give it back. */
bool fx_weight_is_rounded(const fx_weight *weight);

/* Gives an adopted tensor its elements back for good. The store keeps them too, for the graph that is being built,
 * until fx_forget_given_back, which never raises. */
void fx_weight_give_back(fx_weight_store *store, fx_weight *weight, fx_tensor *tensor);
void fx_forget_given_back(fx_weight_store *store);

/* ---- For folding, passes and compiling ---- */

/* Makes derived weights of the outputs of a node whose inputs are known. False if it must be folded instead. */
bool fx_derive_weights(fx_builder *b, fx_node *node);

/* Whether the store has what this op makes of a weight, in place of the weight itself. */
bool fx_weight_has_form(const fx_value *plain, const fx_op *op, const void *attributes);

/* The attributes of the op whose result the store has in place of a weight, and the op; or NULL for both. */
const void *fx_weight_form(const fx_value *plain, const fx_op **op);

/* Room for a copy on the model's device, which starts with no data and lasts as long as the store. */
fx_tensor *fx_weight_mirror(fx_weight *weight);

/* Sets `constant` on the values that are weights. The store then frees what no graph or program holds and can be had
 * again. */
void fx_fetch_weights(fx_graph *graph, const struct fx_backend *host, int count, fx_value *const *values);
