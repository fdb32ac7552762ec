/* Inference on a graph: shapes, the contents of integer tensors, and notes. All of it may raise. */
#pragma once

#include "graph/builder.h"

/* Runs a new node's shape rule, and folds its outputs where they can be known. */
void fx_infer(fx_builder *b, fx_node *node);

/* Gives a value its shape, with a new atom for each size that is FX_DIM_NONE. */
void fx_give_shape(fx_builder *b, fx_value *value, const fx_shape *shape);

/* Gives a value that fx_can_have_elements these formulas, with a new atom for each that is FX_DIM_NONE. */
void fx_give_elements(fx_builder *b, fx_value *value, const fx_dim *elements);

/* Gives a value its tensor, whose reference the graph takes over. */
void fx_give_constant(fx_builder *b, fx_value *value, fx_tensor tensor);

/* Whether it has a fixed shape and at most FX_MAX_ELEMENTS elements; and whether they are also integers or booleans. */
bool fx_is_small(const fx_value *value);
bool fx_can_have_elements(const fx_value *value);

/* One element of an integer or boolean value; FX_DIM_NONE if the value is large. */
fx_dim fx_element(fx_builder *b, fx_value *value, int64_t index);

/* The min, max, sum or count of non-zero elements of an integer or boolean value, as a reduction in its dtype would
 * give it but for a sum's wrapping. Asking twice gives the same formula. */
fx_dim fx_measure(fx_builder *b, fx_value *value, fx_aspect measure);

/* The same as an atom of its own, of all elements or with `column` from 0 on of one position along the last axis. */
fx_dim fx_measure_atom(fx_builder *b, fx_value *value, fx_aspect measure, int column);

/* That atom's leaf, or NULL if it has not been made. */
fx_leaf *fx_find_measure(const fx_value *value, fx_aspect measure, int column);

/* Whether a formula has a leaf that is not the size of an axis. */
bool fx_mentions_data(fx_dim dim);

/* The formula, if a dtype holds every value that it can have. People's graphs take it that nothing wraps. */
fx_dim fx_unless_wrapped(fx_builder *b, fx_dim dim, fx_dtype dtype);

/* A new atom for an aspect of a value. The name is made unique. */
fx_dim fx_new_leaf(fx_builder *b, fx_value *value, fx_aspect aspect, int index, fx_atom_kind kind, const char *name,
                   fx_dim least, fx_dim greatest);

/* One that stands for nothing of any value. It has one value in regions of depth `scope`. */
fx_atom *fx_new_atom(fx_builder *b, fx_atom_kind kind, const char *name, fx_dim least, fx_dim greatest, int scope);

/* Calls an axis that is an anonymous atom of the value's own a measure of data, if `cause` has one in it. */
void fx_blame_data(fx_builder *b, fx_value *value, int axis, fx_dim cause);

/* What formulas call a value. */
const char *fx_value_label(fx_builder *b, const fx_value *value);

/* See fx_assume_at_least. The note goes to the node that is being inferred. */
bool fx_assume(fx_builder *b, fx_dim condition);
bool fx_assume_not_empty(fx_builder *b, const fx_value *value);

fx_note *fx_add_note(fx_builder *b, fx_node *node, fx_note_kind kind, fx_dim condition, const char *text);

/* The broadcast of two sizes of which one is a formula, or -1 if there is none. With `one_way`, only a may be 1. */
fx_dim fx_infer_broadcast(fx_call *call, fx_dim a, fx_dim b, bool one_way);

/* Records and learns what a node needs, in a graph for people. */
fx_note *fx_note_requirement(fx_builder *b, fx_node *node, fx_dim condition);

/* A call of the node's rule, on stand-ins for its tensors. */
fx_call fx_call_on_graph(fx_builder *b, fx_node *node);

/* If an element of a small value was only moved there by its node, steps back to where it came from. */
bool fx_step_back(fx_builder *b, fx_value **value, int64_t *index);

/* Folding and the moving of elements, which fx_infer calls once the rule has passed. */
bool fx_fold(fx_call *call);
void fx_infer_elements(fx_call *call);
