/* The first reduction's node comes to stand for the gathers, the map and all the reductions. */
#include "ops/reduce/primitives.h"
#include "pass/pass.h"

typedef struct {
    fx_graph *graph;
    fx_table readers; /* by the value that they reduce */
} streamer;

typedef FX_VECTOR(fx_node *) node_list;

static const fx_segment_attributes *reduction_of(const fx_node *node) {
    return node->attributes;
}

static fx_value *count_of(const fx_node *node) {
    return node->inputs[reduction_of(node)->count_input];
}

static bool has_fixed_rows(const fx_value *data) {
    return data->shape.rank == 2 && fx_dim_is_number(data->shape.dims[1]) && data->shape.dims[1] > 0;
}

static bool can_stream(const fx_node *node) {
    if (node->op != &fx_op_segment_reduce || node->need != FX_NEEDED)
        return false;
    const fx_segment_attributes *own = reduction_of(node);
    const fx_value *fill = node->inputs[FX_SEGMENT_FILL];
    return own->count_input && !own->sorted && !own->scaling && !own->indices_input && !own->weights_input &&
           fx_is_known(fill) && fill->shape.rank == 0 && node->inputs[FX_SEGMENT_IDS]->shape.rank == 1 &&
           count_of(node)->shape.rank == 0 &&
           FX_MATCH(node->inputs[FX_SEGMENT_DATA], .region = node->region, .where = has_fixed_rows);
}

static void note_reader(fx_node *node, void *context) {
    streamer *state = context;
    if (!can_stream(node))
        return;
    fx_value *const *data = &node->inputs[FX_SEGMENT_DATA];
    node_list *readers = fx_table_get(&state->readers, data, sizeof(fx_value *));
    if (!readers)
        fx_table_put(&state->graph->arena, &state->readers, data, sizeof(fx_value *),
                     readers = FX_NEW(&state->graph->arena, node_list, 1));
    FX_PUSH(&state->graph->arena, *readers, node);
}

static bool are_alike(const node_list *readers) {
    const fx_node *first = readers->items[0];
    bool alike = readers->count == first->inputs[FX_SEGMENT_DATA]->uses && readers->count <= FX_STREAM_OUTPUTS;
    for (int i = 1; alike && i < readers->count; i++) {
        const fx_node *other = readers->items[i];
        alike = other->inputs[FX_SEGMENT_IDS] == first->inputs[FX_SEGMENT_IDS] && count_of(other) == count_of(first) &&
                reduction_of(other)->all_rows == reduction_of(first)->all_rows;
    }
    return alike;
}

static bool gathers_rows(const fx_node *map) {
    bool any = false, all_fit = true;
    for (int i = 0; i < map->input_count; i++) {
        const fx_shape *shape = &map->inputs[i]->shape;
        any |= fx_gather_of_rows(map->inputs[i]) != NULL;
        all_fit &= shape->rank == 0 || (shape->rank > 0 && fx_dim_is_number(shape->dims[shape->rank - 1]));
    }
    return any && all_fit;
}

static void join(fx_graph *graph, fx_node *map, const fx_expression *expression, const node_list *readers) {
    fx_node *node = readers->items[0];
    fx_stream_attributes *attributes = FX_NEW(&graph->arena, fx_stream_attributes, 1);
    *attributes = (fx_stream_attributes){.expression = expression, .width = map->outputs[0]->shape.dims[1]};
    fx_value *inputs[2 + 2 * FX_MAP_INPUTS + FX_STREAM_OUTPUTS] = {
        [FX_STREAM_IDS] = node->inputs[FX_SEGMENT_IDS], [FX_STREAM_COUNT] = count_of(node)};
    int count = FX_STREAM_COUNT + 1;
    for (int i = 0; i < map->input_count; i++) {
        fx_node *gather = fx_gather_of_rows(map->inputs[i]);
        struct fx_stream_source *source = &attributes->sources[i];
        inputs[source->rows = count++] = gather ? gather->inputs[0] : map->inputs[i];
        if (gather) {
            inputs[source->indices = count++] = gather->inputs[1];
            source->blame = gather->origin;
            fx_absorb(node, gather);
        }
    }
    for (int i = 0; i < readers->count; i++) {
        attributes->sinks[i] = (struct fx_stream_sink){.reduction = reduction_of(readers->items[i]), .fill = count};
        inputs[count++] = readers->items[i]->inputs[FX_SEGMENT_FILL];
    }
    fx_absorb(node, map);
    fx_replace_node(graph, node, &fx_op_stream, attributes, count, inputs);
    for (int i = 1; i < readers->count; i++)
        fx_merge_nodes(graph, node, readers->items[i]);
}

static void try_node(fx_node *node, void *context) {
    const streamer *state = context;
    const node_list *readers =
        can_stream(node) ? fx_table_get(&state->readers, &node->inputs[FX_SEGMENT_DATA], sizeof(fx_value *)) : NULL;
    if (!readers || readers->items[0] != node || !are_alike(readers))
        return;
    fx_node *map = node->inputs[FX_SEGMENT_DATA]->node;
    const fx_expression *expression = gathers_rows(map) ? fx_expression_of(&state->graph->arena, map) : NULL;
    if (expression)
        join(state->graph, map, expression, readers);
}

void fx_fuse_streams(fx_graph *graph) {
    streamer state = {.graph = graph};
    fx_region_walk(&graph->root, note_reader, &state);
    if (state.readers.count)
        fx_region_walk(&graph->root, try_node, &state);
}
