/* Follows a product's matrix back through the ops that derive it, to the narrowest weight that kernels can widen. */
#include "cpu/pass/narrow.h"
#include "ops/index.h"
#include "ops/index/primitives.h"
#include "ops/layout/primitives.h"
#include "ops/map.h"
#include "ops/map/primitives.h"
#include "ops/shape.h"

/* Each search is bounded by the nodes that it may visit. A group of rows is whole words. */
enum { MOST_VISITS = 96, MOST_STEPS = 6, LEAST_GROUP = 8 };

/* The codes are combined with `factor` by a map of this shape, whose axes before `split` make the stored lines. */
typedef struct {
    fx_function function;
    fx_value *factor;
    const fx_shape *shape;
    int split;
    bool transposed;
    int axis;       /* the last one of k along which the factor varies, counted from the end; or 0 */
    int64_t stride; /* along that, the length of its runs of equal elements */
    int64_t group;  /* so many rows of the matrix share an element */
} step;

/* A value on the way, whose elements in order are lines of the matrix. */
typedef struct {
    fx_builder *b;
    int *visits;
    fx_narrow_source source;
    bool any_float, is_rounded_within;
    step steps[MOST_STEPS]; /* the outermost first */
    int step_count;
    int64_t lines, length;
} trail;

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

static bool is_reshape(const fx_node *node) {
    if (node->op != &fx_op_strided_slice)
        return node->op->flags & FX_VIEW ? node->inputs[0]->dtype == node->outputs[0]->dtype
                                         : node->op == &fx_op_concat && node->input_count == 1;
    const fx_tensor *strides = node->inputs[3]->constant;
    bool whole = strides && fx_shape_count(&node->inputs[0]->shape) == fx_shape_count(&node->outputs[0]->shape);
    for (int64_t i = 0; whole && i < strides->count; i++)
        whole = fx_tensor_integer(strides, i) > 0;
    return whole;
}

/* Whether a transposition swaps the lines of a matrix of this many with their positions. */
static bool swaps_lines(const fx_node *node, int64_t lines) {
    const fx_tensor *order = node->inputs[1]->constant;
    const int rank = node->outputs[0]->shape.rank, shift = order ? (int)fx_tensor_integer(order, 0) : 0;
    bool rotates = shift > 0;
    for (int axis = 0; rotates && axis < rank; axis++)
        rotates = fx_tensor_integer(order, axis) == (axis + shift) % rank;
    return rotates && fx_shape_product(&node->outputs[0]->shape, 0, rank - shift) == lines;
}

/* ---- Scales and zero points ---- */

/* In these, an axis counts from the end, as broadcasting does. */
static int64_t size_along(const fx_value *value, int axis) {
    return value->shape.rank < -axis ? 1 : value->shape.dims[value->shape.rank + axis];
}

/* The greatest length such that equal slices come in runs of it. 0 stands for any length, here and below. */
static int64_t constant_run(const fx_tensor *tensor, int axis) {
    const int at = tensor->shape.rank + axis;
    const int64_t size = tensor->shape.dims[at], slices = fx_shape_product(&tensor->shape, 0, at + 1);
    const size_t bytes = fx_tensor_bytes(tensor) / (size_t)slices;
    const char *slice = tensor->data;
    int64_t run = 0;
    for (int64_t i = 0; i < slices && run != 1; i++, slice += bytes)
        if (i % size && memcmp(slice, slice - bytes, bytes) != 0)
            run = common_divisor(run, i % size);
    return run;
}

/* The inputs of a node that have their own slice for each of its slices along an axis: a bit for each. Their axis is
 * then stored. */
static unsigned inputs_along(const fx_node *node, int *axis) {
    const int rank = node->outputs[0]->shape.rank;
    if (node->op == &fx_op_map)
        return FX_INPUT(node->input_count) - 1;
    if (node->op == &fx_op_transpose && node->inputs[1]->constant) {
        *axis = (int)fx_tensor_integer(node->inputs[1]->constant, rank + *axis) - rank;
        return FX_INPUT(0);
    }
    const fx_gather_attributes *gather = node->attributes;
    if (node->op != &fx_op_gather || gather->batch_axes || node->inputs[1]->shape.rank != 1 ||
        (gather->axis < 0 ? gather->axis : gather->axis - rank) != *axis)
        return node->op == &fx_op_broadcast ? FX_INPUT(0) : 0;
    *axis = -1;
    return FX_INPUT(1);
}

static int64_t run_of(const fx_value *value, int axis, int *visits) {
    if (size_along(value, axis) == 1)
        return 0;
    if (value->constant)
        return constant_run(value->constant, axis);
    const unsigned inputs = --*visits > 0 && value->weight ? inputs_along(value->node, &axis) : 0;
    int64_t run = !inputs;
    for (int i = 0; inputs >> i; i++)
        if (inputs >> i & 1)
            run = common_divisor(run, run_of(value->node->inputs[i], axis, visits));
    return run;
}

/* 0, step, 2 * step and so on below `end`, each divided by the divisor. */
static fx_value *multiples(fx_builder *b, int64_t step_size, int64_t end, int64_t divisor) {
    const int count = (int)fx_ceil_div(end, step_size);
    int64_t *indices = FX_NEW(b->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        indices[i] = i * step_size / divisor;
    return fx_integers(b, count, indices);
}

/* The first slice of each run, made with no tensor of all the slices. It may lack broadcasts that the value has. */
static fx_value *first_of_runs(fx_builder *b, fx_value *value, int axis, int64_t run) {
    if (size_along(value, axis) == 1 || run == 1)
        return value;
    const fx_node *node = value->node;
    int inner = axis;
    const unsigned along = value->constant ? 0 : inputs_along(node, &inner);
    if (!along)
        return op_gather(b, value, multiples(b, run, size_along(value, axis), 1), axis, 0);
    fx_value *inputs[3] = {0};
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = along >> i & 1 ? first_of_runs(b, node->inputs[i], inner, run) : node->inputs[i];
    if (node->op != &fx_op_broadcast)
        return fx_emit_like(b, node, inputs);
    fx_shape shape = value->shape;
    shape.dims[shape.rank + axis] = fx_ceil_div(size_along(value, axis), run);
    return op_broadcast(b, inputs[0], fx_integers(b, shape.rank, shape.dims));
}

/* False unless the factor is the same over groups of rows that kernels can take. */
static bool find_group(step *found, int64_t k) {
    const int rank = found->shape->rank;
    const int first = found->transposed ? found->split - rank : -rank,
              end = found->transposed ? 0 : found->split - rank;
    int visits = MOST_VISITS;
    found->group = 1;
    for (int axis = end - 1; axis >= first; axis--) {
        const int64_t size = found->shape->dims[rank + axis];
        found->axis = axis;
        if (size_along(found->factor, axis) > 1) {
            const int64_t run = run_of(found->factor, axis, &visits);
            found->stride = run ? run : size;
            /* Only the last group of all may be short. */
            if (fx_shape_product(found->shape, rank + first, rank + axis) > 1)
                found->stride = common_divisor(found->stride, size);
            found->group *= found->stride;
            return found->group >= k || found->group % LEAST_GROUP == 0;
        }
        found->group *= size;
    }
    found->axis = 0;
    return true;
}

/* As float32 [groups, n], for groups that divide its own. */
static fx_value *factor_by_groups(fx_builder *b, const step *own, int64_t group, const fx_narrow_matrix *matrix) {
    fx_shape shape = *own->shape;
    const int end = own->transposed ? shape.rank : own->split;
    for (int axis = own->axis ? shape.rank + own->axis + 1 : own->transposed ? own->split : 0; axis < end; axis++)
        shape.dims[axis] = 1;
    fx_value *factor = own->factor;
    if (own->axis) {
        factor = first_of_runs(b, factor, own->axis, own->stride);
        shape.dims[shape.rank + own->axis] = fx_ceil_div(shape.dims[shape.rank + own->axis], own->stride);
    }
    factor = op_broadcast(b, op_cast(b, factor, FX_FLOAT32), fx_integers(b, shape.rank, shape.dims));
    const int64_t groups = fx_shape_count(&shape) / matrix->n, sizes[] = {groups, matrix->n, groups};
    factor = op_reshape(b, factor, FX_VALUES(fx_integers(b, 2, sizes + own->transposed)));
    factor = own->transposed ? op_transpose(b, factor, (fx_axes){2, {1, 0}}) : factor;
    return own->group == group ? factor : op_gather(b, factor, multiples(b, group, matrix->k, own->group), 0, 0);
}

static void combine_steps(trail *found) {
    fx_builder *b = found->b;
    fx_narrow_source *source = &found->source;
    int64_t group = 0;
    for (int i = 0; i < found->step_count; i++)
        group = found->steps[i].group < source->matrix.k ? common_divisor(group, found->steps[i].group) : group;
    source->group = group ? group : source->matrix.k;
    for (int i = 0; i < found->step_count; i++) {
        const fx_function function = found->steps[i].function;
        fx_value *factor = factor_by_groups(b, &found->steps[i], source->group, &source->matrix);
        fx_value **changed = function == FX_MUL || function == FX_DIV ? &source->scales : &source->offsets;
        if (changed == &source->offsets && source->scales)
            factor = op_mul(b, factor, source->scales);
        fx_value *before = *changed ? *changed : op_like(b, factor, changed == &source->scales);
        *changed = op_map(b, function, FX_VALUES(before, factor));
    }
}

/* ---- Nibbles ---- */

/* What the maps that make a value of one tensor of bytes make of the bytes 0 to 255; or NULL. */
static fx_value *replay(fx_builder *b, fx_value *value, fx_value **bytes, int *visits) {
    const fx_node *node = value->node;
    if (value->constant)
        return value->constant->count == 1 ? op_flatten(b, value) : NULL;
    if (--*visits < 0 || !value->weight)
        return NULL;
    if (node->op != &fx_op_map && node->op->shape && is_reshape(node))
        return replay(b, node->inputs[0], bytes, visits);
    if (node->op == &fx_op_map) {
        fx_value *inputs[3];
        for (int i = 0; i < node->input_count; i++)
            if (!(inputs[i] = replay(b, node->inputs[i], bytes, visits)))
                return NULL;
        return node->input_count > 1 && fx_map_can_fail(node) && !inputs[1]->constant ? NULL
                                                                                      : fx_emit_like(b, node, inputs);
    }
    if ((value->dtype != FX_INT8 && value->dtype != FX_UINT8) || (*bytes && *bytes != value))
        return NULL;
    *bytes = value;
    uint8_t all[256];
    for (int i = 0; i < 256; i++)
        all[i] = (uint8_t)i;
    return fx_constant_data(b, value->dtype, &(fx_shape){1, {256}}, all);
}

/* The bytes whose low and high nibbles a join interleaves, however the graph spells their extraction; or NULL. */
static fx_value *split_bytes(fx_builder *b, const fx_node *join, int32_t *is_signed) {
    fx_value *bytes = NULL;
    unsigned possible = 3; /* a bit for unsigned, and one for signed */
    for (int half = 0; half < 2; half++) {
        const fx_value *part = replay(b, join->inputs[half], &bytes, &(int){MOST_VISITS});
        if (!part || !part->constant || part->constant->count != 256 ||
            fx_shape_count(&bytes->shape) != fx_shape_count(&join->inputs[half]->shape))
            return NULL;
        for (int i = 0; i < 256; i++) {
            const int64_t nibble = i >> 4 * half & 15, code = fx_tensor_integer(part->constant, i);
            possible &= (unsigned)(code == nibble) | (unsigned)(code == (nibble ^ 8) - 8) << 1;
        }
    }
    *is_signed = possible == 2;
    return possible ? bytes : NULL;
}

/* ---- The search ---- */

static bool follow(trail *path, fx_value *value);

static bool follow_nibbles(trail *path, const fx_node *join) {
    const fx_shape *shape = &join->outputs[0]->shape;
    const int64_t given = ((const fx_join_attributes *)join->attributes)->axis;
    const int axis = (int)(given < 0 ? given + shape->rank : given);
    const int64_t apart = fx_shape_product(shape, axis + 1, shape->rank);
    fx_narrow_matrix *matrix = &path->source.matrix;
    if (join->input_count != 2 || !fx_is_integer(join->outputs[0]->dtype) || matrix->format == FX_NIBBLES ||
        shape->dims[axis] != 2 || !fx_shape_same(&join->inputs[0]->shape, &join->inputs[1]->shape) || matrix->k % 2 ||
        (apart == 1 ? path->length % 2 : apart != path->length))
        return false;
    fx_value *bytes = split_bytes(path->b, join, &matrix->is_signed);
    matrix->format = FX_NIBBLES;
    matrix->pairs_columns = (apart == 1) != matrix->transposed;
    *(apart == 1 ? &path->length : &path->lines) /= 2;
    return bytes && follow(path, bytes);
}

/* A rounding of codes that are at most shifted by zero points changes nothing, so it is not repeated. */
static bool follow_cast(trail *path, const fx_node *cast) {
    const fx_dtype from = cast->inputs[0]->dtype, to = cast->outputs[0]->dtype;
    if (to == FX_BFLOAT16 || to == FX_FLOAT16) {
        if (path->step_count)
            path->is_rounded_within = true;
        else if (path->source.rounding == FX_FLOAT32 || path->source.rounding == to)
            path->source.rounding = to;
        else
            return false;
    } else if (to != FX_FLOAT32 && (to != FX_INT32 || (from != FX_INT8 && from != FX_UINT8))) {
        return false;
    }
    return follow(path, cast->inputs[0]);
}

static bool follow_operand(trail *path, const fx_node *map, int operand) {
    const fx_function function = fx_function_of(map);
    const fx_value *result = map->outputs[0];
    const bool shifts = function == FX_ADD || function == FX_SUB, commutes = function == FX_ADD || function == FX_MUL;
    const bool scales = (function == FX_MUL || function == FX_DIV) && !path->is_rounded_within;
    if (!(result->dtype == FX_FLOAT32 ? shifts || scales : result->dtype == FX_INT32 && shifts) ||
        (operand && !commutes) || path->step_count == MOST_STEPS ||
        fx_shape_count(&map->inputs[operand]->shape) != fx_shape_count(&result->shape))
        return false;
    step *next = &path->steps[path->step_count++];
    *next = (step){function, map->inputs[!operand], &result->shape, .transposed = path->source.matrix.transposed};
    while (next->split < result->shape.rank && fx_shape_product(&result->shape, 0, next->split) < path->lines)
        next->split++;
    return fx_shape_product(&result->shape, 0, next->split) == path->lines && find_group(next, path->source.matrix.k) &&
           follow(path, map->inputs[operand]);
}

static bool follow_input(trail *path, const fx_node *node, int input) {
    if (node->op == &fx_op_map && path->source.matrix.format == FX_NIBBLES)
        return false;
    if (fx_function_of(node) == FX_CAST)
        return !input && follow_cast(path, node);
    if (node->op == &fx_op_map)
        return node->input_count == 2 && follow_operand(path, node, input);
    if (input || !node->op->shape)
        return false;
    if (is_reshape(node))
        return follow(path, node->inputs[0]);
    if (node->op == &fx_op_concat)
        return follow_nibbles(path, node);
    if (node->op != &fx_op_transpose || !swaps_lines(node, path->lines))
        return false;
    const int64_t lines = path->lines;
    path->lines = path->length;
    path->length = lines;
    path->source.matrix.transposed ^= 1;
    return follow(path, node->inputs[0]);
}

static bool end_at(trail *path, fx_value *value) {
    fx_narrow_matrix *matrix = &path->source.matrix;
    path->source.stored = value;
    matrix->stored = value->dtype;
    if (matrix->format == FX_NIBBLES)
        return !(matrix->pairs_columns && matrix->transposed);
    if (value->dtype == FX_INT8 || value->dtype == FX_UINT8) {
        matrix->format = FX_BYTES;
        matrix->is_signed = value->dtype == FX_INT8;
        return true;
    }
    matrix->format = value->dtype == FX_FLOAT16 ? FX_HALVES : FX_BFLOATS;
    if (value->dtype == FX_FLOAT32)
        return path->any_float && !path->step_count;
    return !path->step_count && (value->dtype == FX_FLOAT16 || value->dtype == FX_BFLOAT16) &&
           (path->source.rounding == FX_FLOAT32 || path->source.rounding == value->dtype);
}

/* The weight that is farthest back is preferred, since the store then need not keep what it was derived from. */
static bool follow(trail *path, fx_value *value) {
    if (!value->weight || --*path->visits < 0)
        return false;
    trail *further = FX_NEW(path->b->arena, trail, 1);
    for (int input = 0; input < 2; input++) {
        *further = *path;
        if (follow_input(further, value->node, input)) {
            *path = *further;
            return true;
        }
    }
    return end_at(path, value);
}

bool fx_find_narrow_source(fx_builder *b, fx_value *y, bool transposed, bool any_float, fx_narrow_source *source) {
    const int64_t lines = y->shape.dims[y->shape.rank - 2], length = y->shape.dims[y->shape.rank - 1];
    trail path = {.b = b,
                  .visits = &(int){MOST_VISITS},
                  .source = {.matrix = {.k = transposed ? length : lines,
                                        .n = transposed ? lines : length,
                                        .transposed = transposed,
                                        .width = fx_narrow_width()},
                             .rounding = FX_FLOAT32},
                  .any_float = any_float,
                  .lines = lines,
                  .length = length};
    /* A product of integers wraps, so it takes codes only as they are. */
    if (!follow(&path, y) || (y->dtype != FX_FLOAT32 && path.step_count))
        return false;
    combine_steps(&path);
    if (!path.step_count)
        path.source.rounding = FX_FLOAT32;
    *source = path.source;
    return true;
}
