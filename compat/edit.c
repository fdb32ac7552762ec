/* Changing operations that are in a graph. An edit outdates the programs of its sessions, and what was inferred from
 * the operation. Each one allocates all that it needs before it changes anything. */
#include "new_nodes.h"

typedef struct {
    TF_Graph *graph;
    TF_Operation *operation;
    TF_Output source;
    int input;
    const char *text;
    const TF_Buffer *bytes;
    void (*apply)(void *edit);
} edit;

static void check_and_apply(void *context) {
    edit *work = context;
    fx_compat_expect_own(work->graph, work->operation);
    work->apply(work);
    fx_compat_forget_facts(work->operation);
    work->graph->edit_count++;
    work->graph->revision++;
}

static fx_status make_edit(void (*apply)(void *), edit work) {
    work.apply = apply;
    return fx_compat_locked(work.graph, check_and_apply, &work);
}

/* ---- Edges ---- */

static void remove_consumer(TF_Operation *source, TF_Input consumer) {
    TF_Input *items = source->consumers.items;
    int at = 0;
    while (items[at].oper != consumer.oper || items[at].index != consumer.index)
        at++;
    memmove(items + at, items + at + 1, (size_t)(--source->consumers.count - at) * sizeof *items);
}

#define MAKE_ROOM(arena, vector)                                                                                       \
    do {                                                                                                               \
        FX_PUSH(arena, vector, {0});                                                                                   \
        (vector).count--;                                                                                              \
    } while (0)

/* The names of the operation's sources, data first, with room for one more. */
static char **source_names(const TF_Operation *operation) {
    fx_arena *arena = &operation->graph->arena;
    char **names = FX_NEW(arena, char *, operation->def->n_input + 1);
    int data = 0, control = operation->inputs.count;
    for (size_t i = 0; i < operation->def->n_input; i++)
        names[*operation->def->input[i] == '^' ? control++ : data++] = operation->def->input[i];
    return names;
}

/* The node stays the same object, by which a random op finds its stream. */
static void set_source_names(TF_Operation *operation, char **names) {
    FxPb__Node *node = (FxPb__Node *)operation->def;
    node->input = names;
    node->n_input = (size_t)fx_compat_source_count(operation);
}

static const fx_output_facts *source_facts(const edit *work) {
    fx_compat_expect_own(work->graph, work->source.oper);
    return fx_compat_facts(work->source);
}

static void update_edge(void *context) {
    const edit *work = context;
    fx_arena *arena = &work->graph->arena;
    TF_Operation *operation = work->operation;
    const fx_shape shape = source_facts(work)->shape;
    if (work->input < 0 || work->input >= operation->inputs.count)
        fx_raise(fx_compat_fail(TF_OUT_OF_RANGE, "%s '%s' has no input %d, since it has %d", operation->def->op,
                                operation->def->name, work->input, operation->inputs.count));
    const TF_Output old = operation->inputs.items[work->input];
    char **names = source_names(operation);
    names[work->input] = fx_compat_own_name(arena, work->graph, work->source);
    if (old.index < fx_compat_output_count(old.oper) && !fx_shape_fits(&shape, &fx_compat_facts(old)->shape))
        fx_raise(fx_reject("input %d of '%s' has the shape %s, so it cannot become '%s', which has %s", work->input,
                           operation->def->name, FX_SHAPE(&fx_compat_facts(old)->shape), names[work->input],
                           FX_SHAPE(&shape)));
    FX_PUSH(arena, work->source.oper->consumers, (TF_Input){operation, work->input});
    remove_consumer(old.oper, (TF_Input){operation, work->input});
    operation->inputs.items[work->input] = work->source;
    set_source_names(operation, names);
}

FX_API void TF_UpdateEdge(TF_Graph *graph, TF_Output source, TF_Input input, TF_Status *status) {
    fx_compat_report(status, make_edit(update_edge, (edit){graph, input.oper, source, input.index}));
}

static void add_loop_input(void *context) {
    const edit *work = context;
    fx_arena *arena = &work->graph->arena;
    TF_Operation *operation = work->operation;
    if (strcmp(operation->def->op, "While") != 0 && strcmp(operation->def->op, "StatelessWhile") != 0)
        fx_raise(fx_compat_fail(TF_INTERNAL, "only a While can gain an input, and '%s' is %s", operation->def->name,
                                operation->def->op));
    source_facts(work);
    const int input = operation->inputs.count;
    char **names = source_names(operation);
    memmove(names + input + 1, names + input, (size_t)operation->controls.count * sizeof *names);
    names[input] = fx_compat_own_name(arena, work->graph, work->source);
    MAKE_ROOM(arena, operation->inputs);
    FX_PUSH(arena, work->source.oper->consumers, (TF_Input){operation, input});
    FX_PUSH(arena, operation->inputs, work->source);
    set_source_names(operation, names);
}

FX_API void TF_AddWhileInputHack(TF_Graph *graph, TF_Output source, TF_Operation *loop, TF_Status *status) {
    fx_compat_report(status, make_edit(add_loop_input, (edit){graph, loop, source}));
}

static void add_control(void *context) {
    const edit *work = context;
    fx_arena *arena = &work->graph->arena;
    TF_Operation *operation = work->operation;
    for (int i = 0; i < operation->controls.count; i++)
        if (operation->controls.items[i] == work->source.oper)
            return;
    char **names = source_names(operation);
    names[operation->def->n_input] = fx_compat_own_name(arena, work->graph, work->source);
    MAKE_ROOM(arena, operation->controls);
    FX_PUSH(arena, work->source.oper->consumers, (TF_Input){operation, -1});
    FX_PUSH(arena, operation->controls, work->source.oper);
    set_source_names(operation, names);
}

FX_API void TF_AddOperationControlInput(TF_Graph *graph, TF_Operation *operation, TF_Operation *control) {
    fx_status_free(make_edit(add_control, (edit){graph, operation, {control, -1}}));
}

static void remove_controls(void *context) {
    TF_Operation *operation = ((const edit *)context)->operation;
    char **names = source_names(operation);
    while (operation->controls.count)
        remove_consumer(operation->controls.items[--operation->controls.count], (TF_Input){operation, -1});
    set_source_names(operation, names);
}

FX_API void TF_RemoveAllControlInputs(TF_Graph *graph, TF_Operation *operation) {
    fx_status_free(make_edit(remove_controls, (edit){graph, operation}));
}

/* ---- Attributes ---- */

/* The node becomes another object, so that a random op starts a stream with its new seeds. */
static void set_attribute(void *context) {
    const edit *work = context;
    fx_arena *arena = &work->graph->arena;
    const FxPb__Node *old = work->operation->def;
    FxPb__Node *node = fx_arena_copy(arena, old, sizeof *old);
    const fx_tf_attributes all =
        fx_compat_with_attribute(arena, (fx_tf_attributes){old->n_attr, old->attr}, work->text, work->bytes);
    node->attr = (FxPb__Attribute **)all.items;
    node->n_attr = all.count;
    work->operation->def = work->graph->tf.body.entries.items[work->operation->index]->def = node;
}

FX_API void TF_SetAttr(TF_Graph *graph, TF_Operation *operation, const char *name, TF_Buffer *value,
                       TF_Status *status) {
    fx_compat_report(status, make_edit(set_attribute, (edit){graph, operation, .text = name, .bytes = value}));
}

FX_API void TF_ClearAttr(TF_Graph *graph, TF_Operation *operation, const char *name, TF_Status *status) {
    fx_compat_report(status, make_edit(set_attribute, (edit){graph, operation, .text = name}));
}

/* ---- What is only exported again ---- */

static void set_device(void *context) {
    const edit *work = context;
    fx_compat_expect_own(work->graph, work->operation);
    ((FxPb__Node *)work->operation->def)->device = fx_arena_format(&work->graph->arena, "%s", work->text);
}

FX_API void TF_SetRequestedDevice(TF_Graph *graph, TF_Operation *operation, const char *device) {
    fx_status_free(fx_compat_locked(graph, set_device, &(edit){graph, operation, .text = device}));
}

/* Flexor reads no full types, so a node holds its own as a field that it does not know. */
static void set_full_type(void *context) {
    enum { EXPERIMENTAL_TYPE = 7 };
    const edit *work = context;
    fx_arena *arena = &work->graph->arena;
    const size_t size = work->bytes->length;
    fx_compat_expect_own(work->graph, work->operation);
    if (!fx_pb_parse(arena, &fx_pb__mark__descriptor, work->bytes->data, size))
        fx_raise(fx_reject("the %zu bytes are not a FullTypeDef", size));
    uint8_t *encoded = FX_NEW(arena, uint8_t, FX_LONGEST_VARINT + size);
    const size_t head = fx_put_varint(encoded, size);
    if (size)
        memcpy(encoded + head, work->bytes->data, size);
    ProtobufCMessage *node = (ProtobufCMessage *)&work->operation->def->base;
    ProtobufCMessageUnknownField *fields = FX_NEW(arena, ProtobufCMessageUnknownField, node->n_unknown_fields + 1);
    unsigned count = 0;
    for (unsigned i = 0; i < node->n_unknown_fields; i++)
        if (node->unknown_fields[i].tag != EXPERIMENTAL_TYPE)
            fields[count++] = node->unknown_fields[i];
    fields[count++] =
        (ProtobufCMessageUnknownField){EXPERIMENTAL_TYPE, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, head + size, encoded};
    node->unknown_fields = fields;
    node->n_unknown_fields = count;
}

FX_API void TF_SetFullType(TF_Graph *graph, TF_Operation *operation, const TF_Buffer *type) {
    fx_status_free(fx_compat_locked(graph, set_full_type, &(edit){graph, operation, .bytes = type}));
}

/* An op whose shapes Flexor cannot infer is never refused for that, so there is nothing to turn off. */
FX_API void TF_SetRequireShapeInferenceFns(TF_Graph *graph, bool required) {}
