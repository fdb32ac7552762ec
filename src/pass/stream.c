/* The first reduction's node comes to stand for the gathers, the map and all the reductions. */
#include "ops/reduce/stream.h"
#include "ops/index.h"
#include "pass/pass.h"

typedef struct {
    fx_graph *graph;
    fx_table readers; /* by the value that they reduce */
} streamer;

typedef FX_VECTOR(fx_node *) node_list;

static const fx_segment_attributes *reduction_of(const fx_node *node) {
    return node->attributes;
}

static bool can_stream(const fx_node *node) {
    if (node->op != &fx_op_segment_reduce || node->need != FX_NEEDED)
        return false;
    const fx_segment_attributes *own = reduction_of(node);
    const fx_value *data = node->inputs[0], *fill = node->inputs[2];
    return own->count_input && !own->sorted && !own->scaling && !own->indices_input && !own->weights_input &&
           fill->constant && fill->shape.rank == 0 && node->inputs[1]->shape.rank == 1 &&
           node->inputs[own->count_input]->shape.rank == 0 && !data->constant && data->node->op == &fx_op_fused_map &&
           data->node->region == node->region && data->shape.rank == 2 && fx_dim_is_number(data->shape.dims[1]) &&
           data->shape.dims[1] > 0;
}

static void note_reader(fx_node *node, void *context) {
    streamer *state = context;
    if (!can_stream(node))
        return;
    node_list *readers = fx_table_get(&state->readers, node->inputs, sizeof(fx_value *));
    if (!readers)
        fx_table_put(&state->graph->arena, &state->readers, node->inputs, sizeof(fx_value *),
                     readers = FX_NEW(&state->graph->arena, node_list, 1));
    FX_PUSH(&state->graph->arena, *readers, node);
}

static bool are_alike(const node_list *readers) {
    const fx_node *first = readers->items[0];
    bool alike = readers->count == first->inputs[0]->uses && readers->count <= FX_STREAM_OUTPUTS;
    for (int i = 1; alike && i < readers->count; i++)
        alike = readers->items[i]->inputs[1] == first->inputs[1] && readers->items[i]->inputs[3] == first->inputs[3] &&
                reduction_of(readers->items[i])->all_rows == reduction_of(first)->all_rows;
    return alike;
}

static fx_node *gather_of_rows(const fx_value *value) {
    fx_node *node = value->node;
    const fx_gather_attributes *attributes = node->attributes;
    return node->op == &fx_op_gather && !value->constant && !attributes->axis && !attributes->batch_axes &&
                   node->inputs[0]->shape.rank == 2 && node->inputs[1]->shape.rank == 1
               ? node
               : NULL;
}

static bool gathers_rows(const fx_node *map) {
    bool any = false, all_fit = true;
    for (int i = 0; i < map->input_count; i++) {
        const fx_shape *shape = &map->inputs[i]->shape;
        any |= gather_of_rows(map->inputs[i]) && map->inputs[i]->uses == 1;
        all_fit &= shape->rank == 0 || (shape->rank > 0 && fx_dim_is_number(shape->dims[shape->rank - 1]));
    }
    return any && all_fit;
}

static void drop(fx_node *node) {
    node->need = node->outputs[0]->need = FX_UNUSED;
}

static void join(fx_arena *arena, fx_node *map, const node_list *readers) {
    fx_node *node = readers->items[0];
    fx_stream_attributes *attributes = FX_NEW(arena, fx_stream_attributes, 1);
    fx_values inputs = {0}, outputs = {0};
    *attributes = (fx_stream_attributes){&((const fx_fused *)map->attributes)->program, map->outputs[0]->shape.dims[1]};
    FX_PUSH(arena, inputs, node->inputs[1]);
    FX_PUSH(arena, inputs, node->inputs[3]);
    for (int i = 0; i < map->input_count; i++) {
        fx_node *gather = map->inputs[i]->uses == 1 ? gather_of_rows(map->inputs[i]) : NULL;
        attributes->sources[i] =
            (struct fx_stream_source){inputs.count, gather ? inputs.count + 1 : 0, map->inputs[i]->node->origin};
        FX_PUSH(arena, inputs, gather ? gather->inputs[0] : map->inputs[i]);
        if (gather) {
            FX_PUSH(arena, inputs, gather->inputs[1]);
            drop(gather);
        }
    }
    drop(map);
    for (int i = 0; i < readers->count; i++) {
        fx_node *reader = readers->items[i];
        attributes->sinks[i] = (struct fx_stream_sink){reduction_of(reader), reader->inputs[2]->constant->data};
        /* The constant is no input, and would be released as unused. */
        attributes->sinks[i].empty =
            fx_arena_copy(arena, attributes->sinks[i].empty, fx_element_size(reader->inputs[2]->constant));
        FX_PUSH(arena, outputs, reader->outputs[0]);
        reader->outputs[0]->node = node;
        reader->outputs[0]->index = i;
        reader->need = FX_UNUSED;
    }
    *node = (fx_node){&fx_op_stream, attributes,   node->origin,  node->region,     inputs.count,
                      outputs.count, inputs.items, outputs.items, .need = FX_NEEDED};
}

static void try_node(fx_node *node, void *context) {
    const streamer *state = context;
    const node_list *readers =
        can_stream(node) ? fx_table_get(&state->readers, node->inputs, sizeof(fx_value *)) : NULL;
    if (readers && readers->items[0] == node && are_alike(readers) && gathers_rows(node->inputs[0]->node))
        join(&state->graph->arena, node->inputs[0]->node, readers);
}

void fx_fuse_streams(fx_graph *graph) {
    streamer state = {graph};
    fx_region_walk(&graph->root, note_reader, &state);
    if (!state.readers.count)
        return;
    fx_count_uses(graph);
    fx_region_walk(&graph->root, try_node, &state);
}
