/* What surrounds a convolution with constant weights becomes part of it. */
#include "ops/layout.h"
#include "ops/layout/primitives.h"
#include "ops/product.h"
#include "ops/shape.h"
#include "pass/finishes.h"
#include "pass/pass.h"

static const fx_convolution_attributes *attributes_of(const fx_node *convolution) {
    return convolution->attributes;
}

/* Whether the node is a convolution that can have a layer if it slides in this way; NULL for its own. */
static bool find_filter(const fx_node *node, const fx_sliding *sliding, fx_filter *filter) {
    if (!node || node->op != &fx_op_convolution || !node->inputs[1]->constant || node->outputs[0]->unreachable)
        return false;
    const fx_layer *layer = attributes_of(node)->layer;
    fx_shape input = node->inputs[0]->shape;
    if (layer && layer->joins)
        input.dims[input.rank - 1] = layer->channels;
    return fx_direct_filter(&input, node->inputs[1]->constant, sliding ? sliding : &attributes_of(node)->sliding,
                            filter);
}

static fx_layer *copy_layer(fx_arena *arena, const fx_node *convolution) {
    const fx_layer *layer = attributes_of(convolution)->layer;
    fx_filter filter = {0};
    find_filter(convolution, NULL, &filter);
    const fx_layer plain = {filter.depthwise ? filter.outputs : filter.channels};
    return fx_arena_copy(arena, layer ? layer : &plain, sizeof plain);
}

/* The new convolution takes over the checks of the old. */
static fx_value *emit_instead(fx_builder *b, fx_node *convolution, const fx_convolution_attributes *attributes,
                              fx_value *x) {
    b->origin = convolution->origin;
    fx_value *result = fx_emit(b, &fx_op_convolution, attributes, FX_FLOAT32, FX_VALUES(x, convolution->inputs[1]));
    result->node->effect |= convolution->effect;
    fx_retire(convolution);
    return result;
}

/* A convolution along one axis is written as one along two, with the extra axis dropped from its result. */
static bool only_drops_axes(const fx_value *value) {
    const fx_node *view = value->node;
    if ((view->op != &fx_op_squeeze && view->op != &fx_op_reshape) || view->checks || view->input_count > 2)
        return false;
    const fx_shape *input = &view->inputs[0]->shape;
    return view->inputs[0]->uses <= 1 && input->rank > 0 &&
           input->dims[input->rank - 1] == value->shape.dims[value->shape.rank - 1];
}

static fx_value *fold_maps(fx_builder *b, const fx_node *map) {
    fx_value *source = fx_source_of_maps(map);
    if (!source)
        return NULL;
    const fx_node *view = only_drops_axes(source) ? source->node : NULL;
    fx_node *convolution = view ? view->inputs[0]->node : source->node;
    fx_filter filter;
    if (convolution->region != map->region || !find_filter(convolution, NULL, &filter))
        return NULL;
    fx_convolution_attributes attributes = *attributes_of(convolution);
    fx_layer *layer = copy_layer(b->arena, convolution);
    attributes.layer = layer;
    if (!fx_extend_finish(b->arena, &layer->after, map, source))
        return NULL;
    fx_value *result = emit_instead(b, convolution, &attributes, convolution->inputs[0]);
    if (!view)
        return result;
    result->shape = convolution->outputs[0]->shape;
    return fx_emit_like(b, view, (fx_value *[]){result, view->inputs[view->input_count - 1]});
}

/* Adds to a sliding the zeros that were put around an image, and returns the image; or NULL. */
static fx_value *without_zeros(const fx_value *padded, fx_sliding *sliding) {
    const fx_node *pad = padded->node;
    if (pad->op != &fx_op_pad || pad->checks || *(const fx_pad_mode *)pad->attributes != FX_PAD_CONSTANT ||
        sliding->padding != FX_PADDING_EXPLICIT || padded->dtype != FX_FLOAT32 ||
        pad->inputs[0]->shape.rank != sliding->axes + 2)
        return NULL;
    const fx_tensor *amounts = pad->inputs[1]->constant, *fill = pad->inputs[2]->constant;
    if (!amounts || !fill || *(const float *)fill->data != 0)
        return NULL;
    for (int64_t i = 0; i < amounts->count; i++) {
        int64_t axis = i / 2 - 1, amount = fx_tensor_integer(amounts, i);
        if (amount && (axis < 0 || axis == sliding->axes || amount > INT16_MAX))
            return NULL;
        if (amount)
            (i % 2 ? sliding->after : sliding->before)[axis] += amount;
    }
    return pad->inputs[0];
}

static fx_value *fold_padding(fx_builder *b, fx_node *convolution) {
    fx_convolution_attributes attributes = *attributes_of(convolution);
    fx_value *x = without_zeros(convolution->inputs[0], &attributes.sliding);
    fx_filter filter;
    return x && find_filter(convolution, &attributes.sliding, &filter) ? emit_instead(b, convolution, &attributes, x)
                                                                       : NULL;
}

/* Outputs that are cut off again need not be made, where that only takes less padding. */
static fx_value *fold_crop(fx_builder *b, const fx_node *box) {
    fx_node *convolution = fx_sole_maker(box->inputs[0], &fx_op_convolution);
    const fx_tensor *begin = box->inputs[1]->constant;
    fx_filter filter;
    if (!begin || box->checks || !find_filter(convolution, NULL, &filter) || convolution->region != box->region)
        return NULL;
    fx_convolution_attributes attributes = *attributes_of(convolution);
    fx_sliding *sliding = &attributes.sliding;
    for (int i = 0, axis = -1; i < begin->count; i++, axis++) {
        fx_dim cut = fx_dim_sub(box->inputs[0]->shape.dims[i], box->outputs[0]->shape.dims[i]);
        if (cut == 0)
            continue;
        if (!fx_dim_is_number(cut) || axis < 0 || axis == sliding->axes || sliding->padding != FX_PADDING_EXPLICIT ||
            sliding->strides[axis] > 1 || (sliding->before[axis] -= fx_tensor_integer(begin, i)) < 0 ||
            (sliding->after[axis] -= cut - fx_tensor_integer(begin, i)) < 0)
            return NULL;
    }
    return emit_instead(b, convolution, &attributes, convolution->inputs[0]);
}

static bool is_never_negative(const fx_value *value) {
    const fx_node *node = value->node;
    if (node->op == &fx_op_map)
        return ((const fx_map_attributes *)node->attributes)->function == FX_RELU;
    const fx_layer *layer = node->op == &fx_op_convolution ? attributes_of(node)->layer : NULL;
    return layer && layer->after.clamps && layer->after.low >= 0;
}

/* Zeros around an image that has nothing less only matter to a maximum as its start. */
static fx_value *pool_without_padding(fx_builder *b, const fx_node *pool) {
    fx_pool_attributes attributes = *(const fx_pool_attributes *)pool->attributes;
    fx_value *x = without_zeros(pool->inputs[0], &attributes.sliding);
    attributes.initial = 0;
    return x && is_never_negative(x) ? fx_emit(b, &fx_op_pool, &attributes, FX_FLOAT32, FX_VALUES(x)) : NULL;
}

static bool is_pointwise(const fx_node *node) {
    fx_filter filter;
    if (!find_filter(node, NULL, &filter) || filter.lines * filter.columns > 1 || !filter.dense || filter.depthwise)
        return false;
    const fx_sliding *sliding = &attributes_of(node)->sliding;
    for (int axis = 0; axis < sliding->axes; axis++)
        if (sliding->before[axis] || sliding->after[axis])
            return false;
    return true;
}

/* A mean commutes with a linear map of the channels, which then has fewer pixels to do. */
static fx_value *pool_first(fx_builder *b, const fx_node *pool) {
    const fx_sliding *sliding = &((const fx_pool_attributes *)pool->attributes)->sliding;
    fx_node *convolution = fx_sole_maker(pool->inputs[0], &fx_op_convolution);
    if (!is_pointwise(convolution) || convolution->region != pool->region || sliding->strides[sliding->axes - 1] == 1)
        return NULL;
    const fx_layer *layer = attributes_of(convolution)->layer;
    if (layer && (layer->after.slopes || layer->after.clamps))
        return NULL;
    fx_value *pooled = fx_emit_like(b, pool, convolution->inputs);
    pooled->node->effect |= pool->effect;
    return emit_instead(b, convolution, attributes_of(convolution), pooled);
}

fx_value *fx_rule_convolutions(fx_builder *b, fx_node *node) {
    if (node->op == &fx_op_map)
        return fold_maps(b, node);
    if (node->op == &fx_op_convolution)
        return fold_padding(b, node);
    if (node->op == &fx_op_box)
        return fold_crop(b, node);
    if (node->op != &fx_op_pool)
        return NULL;
    int64_t operation = ((const fx_pool_attributes *)node->attributes)->operation;
    return operation == FX_WINDOW_MEAN  ? pool_first(b, node)
           : operation == FX_WINDOW_MAX ? pool_without_padding(b, node)
                                        : NULL;
}

fx_layer *fx_own_layer(fx_arena *arena, fx_node *convolution) {
    fx_convolution_attributes *attributes = fx_arena_copy(arena, convolution->attributes, sizeof *attributes);
    fx_layer *layer = copy_layer(arena, convolution);
    attributes->layer = layer;
    convolution->attributes = attributes;
    return layer;
}

/* A pointwise convolution reads each pixel once, so it can do the maps that make its input as it goes. */
static void take_prologue(fx_node *node, void *arena) {
    enum { MOST_MAPS = 6 };
    fx_node *maps[MOST_MAPS];
    fx_value *sources[MOST_MAPS + 1];
    if (node->need != FX_NEEDED || !is_pointwise(node))
        return;
    int count = 0;
    for (sources[0] = node->inputs[0]; count < MOST_MAPS; count++)
        if (!(maps[count] = fx_sole_maker(sources[count], &fx_op_map)) || maps[count]->region != node->region ||
            maps[count]->effect || !(sources[count + 1] = fx_source_of_map(maps[count])))
            break;
    for (; count; count--) {
        fx_finish finish = {0};
        int left = count;
        while (left && fx_extend_finish(arena, &finish, maps[left - 1], sources[left]))
            left--;
        if (left)
            continue;
        fx_own_layer(arena, node)->before = fx_arena_copy(arena, &finish, sizeof finish);
        node->inputs[0] = sources[count];
        for (int i = 0; i < count; i++)
            maps[i]->need = maps[i]->outputs[0]->need = FX_UNUSED;
        return;
    }
}

void fx_fuse_prologues(fx_graph *graph) {
    fx_count_uses(graph);
    fx_region_walk(&graph->root, take_prologue, &graph->arena);
}

static float *new_weights(fx_arena *arena, int64_t count) {
    char *memory = fx_arena_try(arena, (size_t)count * sizeof(float) + FX_ALIGNMENT);
    if (!memory)
        fx_raise(fx_out_of_memory());
    return (float *)(memory + -(uintptr_t)memory % FX_ALIGNMENT);
}

/* Whether Winograd's method pays with the output's sizes, those that are not known being taken as `guess`. */
static bool winograd_pays(const fx_node *node, const fx_filter *filter, int64_t guess) {
    int64_t sizes[3];
    for (int axis = 0; axis < 3; axis++) {
        fx_dim size = node->outputs[0]->shape.dims[axis];
        sizes[axis] = fx_dim_is_number(size) ? size : axis ? guess : 1;
    }
    return fx_winograd_pays(filter, sizes[0], sizes[1], sizes[2]);
}

enum { SMALLEST_IMAGE = 1, LARGE_IMAGE = 256 };

static void evaluate_filter(fx_node *node, void *arena) {
    fx_filter filter;
    if (node->need != FX_NEEDED || !find_filter(node, NULL, &filter) || !winograd_pays(node, &filter, LARGE_IMAGE))
        return;
    fx_layer *layer = fx_own_layer(arena, node);
    float *points = new_weights(arena, fx_filter_points_size(&filter));
    fx_filter_to_points(points, &filter, layer->after.scales);
    layer->points = points;
}

void fx_choose_winograd(fx_graph *graph) {
    fx_region_walk(&graph->root, evaluate_filter, &graph->arena);
}

typedef struct {
    fx_arena *arena;
    fx_table packed; /* by the weights and their scales, so that nodes with the same ones share them */
} packer;

static void pack_filter(fx_node *node, void *context) {
    packer *state = context;
    fx_filter filter;
    if (node->need != FX_NEEDED || !find_filter(node, NULL, &filter))
        return;
    fx_layer *layer = fx_own_layer(state->arena, node);
    if (layer->points && winograd_pays(node, &filter, SMALLEST_IMAGE))
        return;
    const uintptr_t key[] = {(uintptr_t)node->inputs[1], (uintptr_t)layer->after.scales,
                             2U * filter.dilated + filter.depthwise};
    float *packed = fx_table_get(&state->packed, key, sizeof key);
    if (!packed) {
        packed = new_weights(state->arena, fx_packed_filter_size(&filter));
        fx_pack_filter(packed, &filter, layer->after.scales);
        fx_table_put(state->arena, &state->packed, fx_arena_copy(state->arena, key, sizeof key), sizeof key, packed);
    }
    layer->packed = packed;
}

void fx_pack_filters(fx_graph *graph) {
    fx_region_walk(&graph->root, pack_filter, &(packer){&graph->arena, {0}});
}
