/* For the families of TensorFlow's ops. Each file NAME.c here defines the table fx_tf_NAME_ops, which ends with an
 * empty row. */
#pragma once

#include "ops/index.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/shape.h"
#include "tf/lower/node.h"

/* ---- For rows. A list that several rows share has a name instead, and its own {0}. ---- */

#define DEFAULTS(...) ((fx_tf_defaults){__VA_ARGS__, {0}})
#define PORTS(...) ((fx_tf_ports){__VA_ARGS__, {0}})

/* clang-format off */
#define STRING(key, value) {FX_TF_STRING, .name = {key}, .text = {value}}
#define INT(key, value) {FX_TF_INT, .name = {key}, .integer = (value)}
#define FLOAT(key, value) {FX_TF_FLOAT, .name = {key}, .real = (float)(value)}
#define BOOL(key, value) {FX_TF_BOOL, .name = {key}, .integer = (value)}
#define DTYPE(key, value) {FX_TF_TYPE, .name = {key}, .integer = (value)}
#define SHAPE(key, rank) {FX_TF_SHAPE, .name = {key}, .integer = (rank)}
#define EMPTY_LIST(key) {FX_TF_LIST_OF, .name = {key}}
#define INTS(key, ...) {FX_TF_LIST_OF | FX_TF_INT, FX_COUNT(((int[]){__VA_ARGS__})), key, .integers = {__VA_ARGS__}}
/* clang-format on */

/* ---- For their functions ---- */

/* Axes from a constant input, and from a list attribute. */
fx_axes fx_tf_input_axes(fx_builder *b, const fx_value *input);
fx_axes fx_tf_attribute_axes(fx_builder *b, const fx_tf_node *n, const char *name);

/* Whether the node's data_format puts the channels before the spatial axes. Its row's default says which two
 * formats there are, and an op with no default has no such attribute. */
bool fx_tf_channels_first(const fx_tf_node *n);

/* Whether the node's bad_indices_policy passes over a position that is out of range. */
bool fx_tf_ignores_bad_indices(const fx_tf_node *n);

/* An attribute that is the dtype of a list's items. Of variants, a list can hold encoded ragged and sparse tensors,
 * which are strings. */
fx_dtype fx_tf_item_dtype(const fx_tf_node *n, const char *name);

/* Where a list of devices' names has the CPU, or else its length. */
size_t fx_tf_place_of_cpu(const FxPb__List *names);

/* An attribute that is a number of outputs, clamped to just outside what is allowed. */
int fx_tf_part_count(const fx_tf_node *n, const char *name);

/* Axes that may count from the end, as int64 in [0, rank). */
fx_value *fx_tf_resolve_axes(fx_builder *b, fx_value *axes, fx_value *rank);

/* For a node with an input that is an axis and not a constant: lowers it in a branch for each axis below `rank`. */
fx_value *fx_tf_lower_for_each_axis(fx_builder *b, fx_tf_node *n, int input, fx_value *rank);

/* ZerosLike, and AddN of two. `variant` says that a boolean stands for an optional, and a string for a ragged tensor,
 * which fx_tf_takes_variants tells of a node's inputs. */
fx_value *fx_tf_zeros_like(fx_builder *b, fx_value *x, bool variant);
fx_value *fx_tf_add_alike(fx_builder *b, fx_value *x, fx_value *y, bool variant);
bool fx_tf_takes_variants(const fx_tf_node *n);

/* The products of a node's first two inputs, which fused ops begin with. */
fx_value *fx_tf_matmul(fx_builder *b, fx_tf_node *n);
fx_value *fx_tf_convolution(fx_builder *b, fx_tf_node *n);
fx_value *fx_tf_depthwise(fx_builder *b, fx_tf_node *n);

/* The scale that takes an end of a range to a quantised level; or a huge one, if they lie on different sides of zero.
 */
fx_value *fx_tf_scale_to(fx_builder *b, fx_value *level, fx_value *end);

/* The masks of a strided slice, and their defaults. */
fx_slice_masks fx_tf_slice_masks(const fx_tf_node *n);
extern fx_tf_defaults fx_tf_slice_defaults;
