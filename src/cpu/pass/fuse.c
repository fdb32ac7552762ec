/* Products take in the maps around them, which the generic passes have joined into expressions. */
#include "cpu/pass/products.h"
#include "ops/map/primitives.h"
#include "pass/convolutions.h"

const fx_op *fx_fused_op_for(const fx_node *node) {
    if (node->op == &fx_op_matmul || node->op == &fx_op_fused_matmul)
        return &fx_op_fused_matmul;
    return node->op == &fx_op_convolution || node->op == &fx_op_fused_convolution ? &fx_op_fused_convolution : NULL;
}

fx_fused_product fx_fusion_of(const fx_node *node) {
    fx_fused_product fused = {.part_count = 1};
    memcpy(&fused, node->attributes, node->op->attribute_size);
    return fused;
}

bool fx_find_filter(const fx_node *node, fx_filter *filter) {
    if (fx_fused_op_for(node) != &fx_op_fused_convolution || node->outputs[0]->unreachable)
        return false;
    const fx_fused_product fused = fx_fusion_of(node);
    const fx_value *weights = node->inputs[fused.part_count];
    const int last = (int)fused.sliding.axes + 1;
    const fx_dim channels = fused.has_prologue ? weights->shape.dims[last - 1] : node->inputs[0]->shape.dims[last];
    return fx_is_known(weights) && node->inputs[0]->shape.rank == last + 1 &&
           fx_direct_filter(&fused.sliding, weights->dtype, &weights->shape, channels, filter);
}

static void replace_by_fused(fx_graph *graph, fx_node *node, const fx_op *op, const fx_fused_product *fused,
                             fx_value *const *inputs) {
    fx_replace_node(graph, node, op, fx_arena_copy(&graph->arena, fused, sizeof *fused),
                    fused->part_count + 1 + fused->operand_count, inputs);
}

/* A map or a fused map, of which some terms may be done elsewhere. */
typedef struct {
    const fx_expression *expression;
    fx_value *operands[FX_MAP_INPUTS + FX_MAP_LENGTH]; /* as fx_extend_finish has them */
} pending_maps;

static bool read_maps(fx_arena *arena, const fx_node *node, pending_maps *maps) {
    *maps = (pending_maps){fx_expression_of(arena, node)};
    if (maps->expression)
        memcpy(maps->operands, node->inputs, (size_t)node->input_count * sizeof(fx_value *));
    return maps->expression;
}

/* NULL unless all terms are done. */
static fx_value *result_of(const pending_maps *maps) {
    return maps->operands[FX_MAP_INPUTS + maps->expression->length - 1];
}

static uint8_t find_or_add_input(fx_expression *expression, fx_value **inputs, fx_value *value) {
    uint8_t at = 0;
    while (at < expression->input_count && inputs[at] != value)
        at++;
    inputs[at] = value;
    expression->input_dtypes[at] = value->dtype;
    expression->input_count += at == expression->input_count;
    return at;
}

/* The terms that are left, as an expression whose inputs it lists, starting with `first`. */
static const fx_expression *remaining_maps(fx_arena *arena, const pending_maps *maps, fx_value *first,
                                           fx_value **inputs) {
    fx_expression *rest = FX_NEW(arena, fx_expression, 1);
    fx_term *terms = FX_NEW(arena, fx_term, maps->expression->length);
    uint8_t numbers[FX_MAP_INPUTS + FX_MAP_LENGTH] = {0};
    rest->terms = terms;
    find_or_add_input(rest, inputs, first);
    for (int n = 0; n < maps->expression->length; n++) {
        if (maps->operands[FX_MAP_INPUTS + n])
            continue;
        fx_term term = maps->expression->terms[n];
        for (int k = 0; k < fx_function_arity(term.function); k++) {
            fx_value *value = maps->operands[term.operands[k]];
            term.operands[k] = value ? find_or_add_input(rest, inputs, value) : numbers[term.operands[k]];
        }
        numbers[FX_MAP_INPUTS + n] = (uint8_t)(FX_MAP_INPUTS + rest->length);
        terms[rest->length++] = term;
    }
    return rest;
}

static bool is_open_product(const fx_value *value) {
    return !fx_is_known(value) && fx_fused_op_for(value->node) && !fx_fusion_of(value->node).epilogue;
}

/* The product that makes an input of a map for that map alone, if it has no epilogue yet; else NULL. */
static fx_node *product_for(const fx_node *map, const fx_value *input) {
    return FX_MATCH(input, .region = map->region, .sole_use = true, .where = is_open_product);
}

/* A convolution along one axis is written as one along two, with the extra axis dropped from its result. */
static bool keeps_channels(const fx_value *value) {
    const fx_shape *after = &value->shape, *before = fx_is_reshaped(value) ? &value->node->inputs[0]->shape : NULL;
    return before && before->rank > 0 && after->rank > 0 &&
           before->dims[before->rank - 1] == after->dims[after->rank - 1];
}

/* The same for a convolution that can have a finish, which may lie behind such a view. */
static fx_node *finisher_for(const fx_node *map, const fx_value *input) {
    const fx_node *view = FX_MATCH(input, .sole_use = true, .cannot_fail = true, .where = keeps_channels);
    fx_node *product = product_for(map, view ? view->inputs[0] : input);
    fx_filter filter;
    return product && fx_find_filter(product, &filter) ? product : NULL;
}

/* Each convolution among the map's inputs comes to give the last term that it can do in registers. Returns one of those
 * inputs, or NULL. */
static fx_value *take_finishes(fx_graph *graph, const fx_node *map, pending_maps *maps) {
    fx_value *finished = NULL;
    for (int i = 0; i < map->input_count; i++) {
        fx_node *convolution = finisher_for(map, map->inputs[i]);
        if (!convolution)
            continue;
        fx_fused_product fused = fx_fusion_of(convolution);
        if (fx_extend_finish(&graph->arena, &fused.finish, maps->expression, maps->operands, i)) {
            replace_by_fused(graph, convolution, &fx_op_fused_convolution, &fused, convolution->inputs);
            finished = map->inputs[i];
        }
    }
    return finished;
}

/* An epilogue works in place, so the product must have the map's dtype and shape. */
static fx_node *product_to_overwrite(const fx_node *map) {
    const fx_value *result = map->outputs[0];
    for (int i = 0; i < map->input_count; i++) {
        const fx_value *input = map->inputs[i];
        if (product_for(map, input) && input->dtype == result->dtype && result->shape.rank >= 0 &&
            fx_shape_same(&input->shape, &result->shape))
            return input->node;
    }
    return NULL;
}

static void take_epilogue(fx_node *map, void *context) {
    fx_graph *graph = context;
    pending_maps maps;
    if (map->need != FX_NEEDED || !read_maps(&graph->arena, map, &maps))
        return;
    fx_node *product = product_to_overwrite(map);
    fx_value *finished = take_finishes(graph, map, &maps), *inputs[FX_MOST_PARTS + FX_MAP_INPUTS];
    if (result_of(&maps)) {
        fx_node *maker = result_of(&maps)->node;
        map->origin = maker->origin;
        fx_absorb(map, maker);
        fx_replace_node(graph, map, maker->op, maker->attributes, maker->input_count, maker->inputs);
    } else if (product) {
        fx_fused_product fused = fx_fusion_of(product);
        fused.epilogue = remaining_maps(&graph->arena, &maps, product->outputs[0], inputs + fused.part_count);
        fused.operand_count = fused.epilogue->input_count - 1;
        /* The weights take the place of the product itself. */
        memcpy(inputs, product->inputs, (size_t)product->input_count * sizeof(fx_value *));
        map->origin = product->origin;
        fx_absorb(map, product);
        replace_by_fused(graph, map, fx_fused_op_for(product), &fused, inputs);
    } else if (finished) {
        const fx_expression *rest = remaining_maps(&graph->arena, &maps, finished, inputs);
        fx_replace_node(graph, map, &fx_op_fused_map, rest, rest->input_count, inputs);
    }
}

void fx_fuse_epilogues(fx_graph *graph) {
    fx_region_walk(&graph->root, take_epilogue, graph);
}

/* A pointwise convolution reads each pixel once, so it can do the maps that make its input as it goes. */
static void take_prologue(fx_node *node, void *context) {
    fx_graph *graph = context;
    fx_filter filter;
    if (node->need != FX_NEEDED || !fx_find_filter(node, &filter) || filter.depthwise ||
        !fx_is_pointwise(node->attributes, &node->inputs[1]->shape))
        return;
    const fx_node *map = FX_MATCH(node->inputs[0], .region = node->region, .sole_use = true, .cannot_fail = true);
    pending_maps maps;
    if (!map || map->effect || !read_maps(&graph->arena, map, &maps))
        return;
    int source = 0;
    while (source < map->input_count - 1 && fx_is_known(map->inputs[source]))
        source++;
    /* An earlier convolution does them for less. */
    if (finisher_for(map, map->inputs[source]))
        return;
    fx_fused_product fused = fx_fusion_of(node);
    fused.has_prologue = true;
    if (fx_extend_finish(&graph->arena, &fused.prologue, maps.expression, maps.operands, source) && result_of(&maps))
        replace_by_fused(graph, node, &fx_op_fused_convolution, &fused,
                         (fx_value *[]){map->inputs[source], node->inputs[1]});
}

void fx_fuse_prologues(fx_graph *graph) {
    fx_region_walk(&graph->root, take_prologue, graph);
}

static void take_parts(fx_node *node, void *graph) {
    if (node->need != FX_NEEDED || node->op != &fx_op_fused_convolution || !fx_fusion_of(node).has_prologue)
        return;
    fx_fused_product fused = fx_fusion_of(node);
    fx_value *inputs[FX_MOST_PARTS + 1] = {node->inputs[0]};
    fused.part_count = fx_open_joins(inputs, 1, node->region, fused.sliding.axes + 1, false);
    inputs[fused.part_count] = node->inputs[1];
    replace_by_fused(graph, node, node->op, &fused, inputs);
}

void fx_convolve_parts(fx_graph *graph) {
    fx_region_walk(&graph->root, take_parts, graph);
}
