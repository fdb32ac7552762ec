/* A SavedModel is written as TensorFlow 1 wrote them, which every loader reads: a graph with a signature, and a saver
 * for its variables. The graph can also be written alone. */
#include <unistd.h>

#include "base/file.h"
#include "exec/faults.h"
#include "tf/format/checkpoint_writer.h"
#include "tf/save/rules.h"
#include "tf/tf.h"

enum { GRAPH_VERSION = 1395 }; /* that of TensorFlow 2.12 */

typedef struct {
    fx_saver saver;
    fx_graph *graph;
    const char *const *output_names, *folder;
    FX_VECTOR(fx_checkpoint_item) items;
    fx_bytes packed;
} saving;

static FxPb__NamedTensorInfo *describe(fx_saver *s, const char *key, const fx_wire *wire, const fx_shape *shape) {
    FxPb__NamedTensorInfo *port = fx_pb_new(s->arena, &fx_pb__named_tensor_info__descriptor);
    FxPb__TensorInfo *info = port->value = fx_pb_new(s->arena, &fx_pb__tensor_info__descriptor);
    port->key = (char *)key;
    info->name = (char *)wire->name;
    info->has_dtype = true;
    info->dtype = fx_pb_dtype_number(wire->dtype);
    info->tensor_shape = fx_saved_shape(s, shape);
    return port;
}

static void name_sizes(fx_saver *s, const fx_value *input, FxPb__Shape *shape) {
    for (int axis = 0; axis < input->shape.rank; axis++) {
        const fx_atom *size = fx_dim_atom(input->shape.dims[axis]);
        if (size && strcmp(size->name, fx_arena_format(s->arena, "%s.%d", input->name, axis)) != 0)
            shape->dim[axis]->name = (char *)size->name;
    }
}

/* TensorFlow ignores the names of sizes, and the graph relies on those of one name being equal. */
static void tie_sizes(fx_saver *s, const fx_value *input) {
    for (int axis = 0; axis < input->shape.rank; axis++) {
        const fx_dim size = input->shape.dims[axis];
        const fx_leaf *first = fx_dim_is_formula(size) ? fx_dim_atom(size)->source : NULL;
        if (!first || (first->value == input && first->index == axis))
            continue;
        fx_wire *equal = put_compare(s, "Equal", put_size(s, fx_wire_of(s, first->value), first->index),
                                     put_size(s, fx_wire_of(s, input), axis));
        in_order(s, put_assertion(s, equal,
                                  fx_arena_format(s->arena, "%s differs between the inputs '%s' and '%s'",
                                                  first->atom->name, first->value->name, input->name)));
    }
}

static void put_inputs(fx_saver *s, const fx_values *inputs, FxPb__Signature *signature) {
    signature->inputs = FX_NEW(s->arena, FxPb__NamedTensorInfo *, inputs->count);
    for (int i = 0; i < inputs->count; i++) {
        const fx_value *input = inputs->items[i];
        fx_wire *wire = named(s, put_as(s, input->dtype, "Placeholder() output:dtype", 0, NULL),
                              s->embedded ? fx_arena_format(s->arena, "input_%d", i) : input->name);
        s->wires[input->id] = with_shape(s, wire, "shape", &input->shape);
        FxPb__NamedTensorInfo *port = describe(s, input->name, wire, &input->shape);
        name_sizes(s, input, port->value->tensor_shape);
        signature->inputs[signature->n_inputs++] = port;
    }
    for (int i = 0; i < inputs->count; i++)
        tie_sizes(s, inputs->items[i]);
}

static void put_outputs(saving *work, FxPb__Signature *signature) {
    fx_saver *s = &work->saver;
    const fx_values *outputs = &work->graph->root.results;
    fx_table taken = {0};
    signature->outputs = FX_NEW(s->arena, FxPb__NamedTensorInfo *, outputs->count);
    for (int i = 0; i < outputs->count; i++) {
        const char *name = s->embedded ? fx_arena_format(s->arena, "output_%d", i) : work->output_names[i];
        if (!name || !*name || fx_table_named(&taken, name))
            fx_raise(fx_reject("output %d has no name, or that of another", i));
        fx_wire *wire = named(s, put_identity(s, fx_wire_of(s, outputs->items[i])), name);
        fx_table_name(s->arena, &taken, name, after(s, wire, s->root.last));
        signature->outputs[signature->n_outputs++] = describe(s, name, wire, &outputs->items[i]->shape);
    }
}

static void put_signature(saving *work, FxPb__MetaGraph *meta) {
    fx_saver *s = &work->saver;
    FxPb__NamedSignature *serving = fx_pb_new(s->arena, &fx_pb__named_signature__descriptor);
    serving->key = "serving_default";
    serving->value = fx_pb_new(s->arena, &fx_pb__signature__descriptor);
    serving->value->method_name = "tensorflow/serving/predict";
    put_inputs(s, &work->graph->root.parameters, serving->value);
    put_region(s, &work->graph->root);
    put_outputs(work, serving->value);
    meta->signature_def = fx_arena_copy(s->arena, (void *)&serving, sizeof(FxPb__NamedSignature *));
    meta->n_signature_def = 1;
}

/* Takes the value of each variable that has one, and leaves the others out. */
static void take_values(saving *work) {
    fx_saver *s = &work->saver;
    for (int i = 0; i < s->variables.count; i++) {
        const fx_saved_variable each = s->variables.items[i];
        fx_tensor *value = FX_NEW(s->arena, fx_tensor, 1);
        fx_arena_own_tensor(s->arena, value);
        fx_lock(&each.variable->mutex);
        if (each.variable->value.data)
            fx_tensor_share(value, &each.variable->value);
        fx_unlock(&each.variable->mutex);
        if (!value->data)
            continue;
        s->variables.items[work->items.count] = each;
        FX_PUSH(s->arena, work->items, (fx_checkpoint_item){each.handle->node->name, "", value});
    }
    s->variables.count = work->items.count;
}

static ProtobufCBinaryData describe_variable(fx_saver *s, const fx_wire *handle, const fx_wire *read,
                                             const fx_wire *assignment) {
    FxPb__Variable variable = FX_PB__VARIABLE__INIT;
    variable.variable_name = (char *)handle->name;
    variable.initializer_name = assignment->node->name;
    variable.snapshot_name = (char *)read->name;
    variable.has_is_resource = variable.is_resource = true;
    const fx_bytes packed = fx_pb_pack(s->arena, &variable);
    return (ProtobufCBinaryData){packed.size, (uint8_t *)packed.data};
}

static fx_wire *put_strings(fx_saver *s, int count, fx_string *strings) {
    return put_tensor(s, &(fx_tensor){strings, .count = count, .dtype = FX_STRING, .shape = {1, {count}}});
}

static void put_saver(fx_saver *s, FxPb__Saver *saver, FxPb__BytesList *listed) {
    enum { PATH, KEYS, SLICES, VALUES };
    const int count = s->variables.count;
    fx_wire **in = FX_NEW(s->arena, fx_wire *, VALUES + count);
    fx_string *keys = FX_NEW(s->arena, fx_string, count);
    fx_dtype *dtypes = FX_NEW(s->arena, fx_dtype, count);
    for (int i = 0; i < count; i++) {
        fx_wire *handle = s->variables.items[i].handle;
        keys[i] = (fx_string){handle->node->name, strlen(handle->node->name)};
        dtypes[i] = s->variables.items[i].variable->dtype;
        in[VALUES + i] = put_read(s, handle, dtypes[i]);
    }
    in[PATH] = put(s, "PlaceholderWithDefault(dtype) output", FX_WIRES(put_text(s, "model")));
    with_shape(s, in[PATH], "shape", &(fx_shape){0});
    in[KEYS] = put_strings(s, count, keys);
    in[SLICES] = put_strings(s, count, FX_NEW(s->arena, fx_string, count));

    const fx_wire *save =
        with_dtypes_of(s, put_node(s, "SaveV2(*)", 0, NULL, VALUES + count, in), "dtypes", count, in + VALUES);
    fx_wire *restored =
        with_dtypes_of(s, put_node(s, "RestoreV2(*) tensors", count, dtypes, VALUES, in), "dtypes", count, in + VALUES);
    fx_wire *restore = put_node(s, "NoOp()", 0, NULL, 0, NULL);
    listed->value = FX_NEW(s->arena, ProtobufCBinaryData, count);
    for (int i = 0; i < count; i++) {
        fx_wire *handle = s->variables.items[i].handle;
        const fx_wire *assignment = put_assignment(s, handle, &restored[i]);
        after(s, restore, assignment->node);
        listed->value[listed->n_value++] = describe_variable(s, handle, in[VALUES + i], assignment);
    }
    saver->filename_tensor_name = (char *)in[PATH]->name;
    saver->save_tensor_name = (char *)after(s, put_identity(s, in[PATH]), save->node)->name;
    saver->restore_op_name = restore->node->name;
}

static void put_variables(fx_saver *s, FxPb__MetaGraph *meta) {
    FxPb__NamedCollection *collection = fx_pb_new(s->arena, &fx_pb__named_collection__descriptor);
    collection->key = "variables";
    collection->value = fx_pb_new(s->arena, &fx_pb__collection__descriptor);
    collection->value->bytes_list = fx_pb_new(s->arena, &fx_pb__bytes_list__descriptor);
    meta->collection_def = fx_arena_copy(s->arena, (void *)&collection, sizeof(FxPb__NamedCollection *));
    meta->n_collection_def = 1;
    meta->saver_def = fx_pb_new(s->arena, &fx_pb__saver__descriptor);
    put_saver(s, meta->saver_def, collection->value->bytes_list);
}

static FxPb__Graph *graph_message(fx_saver *s) {
    FxPb__Graph *graph = fx_pb_new(s->arena, &fx_pb__graph__descriptor);
    graph->n_node = (size_t)s->root.nodes.count;
    graph->node = s->root.nodes.items;
    graph->library = fx_pb_new(s->arena, &fx_pb__library__descriptor);
    graph->library->n_function = (size_t)s->functions.count;
    graph->library->function = s->functions.items;
    graph->versions = fx_pb_new(s->arena, &fx_pb__versions__descriptor);
    graph->versions->has_producer = true;
    graph->versions->producer = GRAPH_VERSION;
    return graph;
}

static fx_bytes pack_within_limit(fx_saver *s, const ProtobufCMessage *message) {
    const size_t size = protobuf_c_message_get_packed_size(message);
    if (size > INT32_MAX)
        fx_raise(fx_fail(FX_UNSUPPORTED, "the graph takes %zu bytes, past the format's limit of %d%s", size, INT32_MAX,
                         s->embedded ? "" : ". Keep large constants in variables"));
    return fx_pb_pack(s->arena, message);
}

static fx_bytes pack_model(fx_saver *s, FxPb__MetaGraph *meta) {
    char *tag = "serve";
    FxPb__MetaInfo info = {PROTOBUF_C_MESSAGE_INIT(&fx_pb__meta_info__descriptor), 1, &tag};
    FxPb__MetaGraph whole = *meta, *only = &whole;
    FxPb__SavedModel model = {PROTOBUF_C_MESSAGE_INIT(&fx_pb__saved_model__descriptor), true, 1, 1, &only};
    whole.meta_info_def = &info;
    whole.graph_def = graph_message(s);
    return pack_within_limit(s, &model.base);
}

static FxPb__MetaGraph *put_graph(saving *work) {
    static const fx_origin signature = {"signature", "signature"};
    fx_saver *s = &work->saver;
    fx_graph_mark(work->graph);
    fx_refuse_faults(work->graph, false);
    s->body = &s->root;
    s->origin = &signature;
    s->wires = FX_NEW(s->arena, fx_wire *, work->graph->values.count);
    FxPb__MetaGraph *meta = fx_pb_new(s->arena, &fx_pb__meta_graph__descriptor);
    put_signature(work, meta);
    return meta;
}

static void save(void *context) {
    static const fx_origin saver = {"saver", "save"};
    saving *work = context;
    fx_saver *s = &work->saver;
    FxPb__MetaGraph *meta = put_graph(work);
    s->origin = &saver;
    take_values(work);
    if (s->variables.count)
        put_variables(s, meta);
    const fx_companion file = {fx_join_path(s->arena, work->folder, "saved_model.pb"), pack_model(s, meta)};
    fx_check(fx_checkpoint_write_with(fx_join_path(s->arena, work->folder, "variables/variables"),
                                      (size_t)work->items.count, work->items.items, &file));
    unlink(fx_join_path(s->arena, work->folder, "fingerprint.pb")); /* which would be that of the model before */
}

fx_status fx_tf_save_graph(fx_graph *graph, const char *const *output_names, const char *folder) {
    if (!graph->root.results.count)
        return fx_reject("a saved model needs an output");
    if (!*folder)
        return fx_reject("the path to save to is empty");
    return fx_guard(save, &(saving){{&graph->arena}, graph, output_names, folder});
}

static void write_graph_def(void *context) {
    saving *work = context;
    put_graph(work);
    work->packed = pack_within_limit(&work->saver, &graph_message(&work->saver)->base);
}

fx_status fx_tf_graph_def(fx_graph *graph, fx_tensor *graph_def) {
    saving work = {{&graph->arena, .embedded = true}, graph};
    FX_TRY(fx_guard(write_graph_def, &work));
    const int64_t size = (int64_t)work.packed.size;
    *graph_def = (fx_tensor){(void *)work.packed.data, .count = size, .dtype = FX_UINT8, .shape = {1, {size}}};
    return FX_OK;
}
