#include "eager_lowering.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "cpu/cpu.h"
#include "lowering.h"
#include "ops/state/primitives.h"
#include "ops/tokens/primitives.h"

/* What an op needs to know while it is lowered, such as axes, is nearly always smaller than this. */
enum { MOST_SMALL_ELEMENTS = 256 };

typedef struct {
    fx_eager_request *request;
    TFE_Context *context;
    fx_graph *graph;
    fx_tf_graph nodes;
    const FxPb__Node *subject;
    fx_values outputs;
    fx_eager_plan *plan;
} planning;

fx_told fx_compat_told(const fx_eager_source *source, fx_detail detail) {
    const fx_tensor *tensor = source->tensor;
    const bool is_small = tensor->count <= MOST_SMALL_ELEMENTS;
    const bool is_integer = fx_is_integer(tensor->dtype) || tensor->dtype == FX_BOOL;
    const fx_detail first_with_values = !is_small            ? FX_UP_TO_ALL_TENSORS
                                        : source->is_setting ? FX_UP_TO_RANKS
                                        : is_integer         ? FX_UP_TO_SMALL_INTEGERS
                                        : tensor->count == 1 ? FX_UP_TO_SCALARS
                                                             : FX_UP_TO_SMALL_TENSORS;
    if (detail >= first_with_values)
        return FX_TOLD_VALUES;
    return detail >= FX_UP_TO_SIZES || (is_integer && tensor->count <= 2 * (int64_t)FX_MAX_RANK) ? FX_TOLD_SIZES
                                                                                                 : FX_TOLD_RANK;
}

bool fx_compat_calls(const TFE_Op *op) {
    const FxPb__Node *node = &op->description.node;
    for (size_t i = 0; i < node->n_attr; i++) {
        const FxPb__Value *value = node->attr[i]->value;
        if (value->func || (value->list && value->list->n_func))
            return true;
    }
    return op->is_function;
}

/* The file is read while the op is lowered, so no program may keep its contents. */
static fx_value *read_file(fx_builder *b, fx_tf_node *n) {
    planning *work = n->lowering->observer;
    work->plan->once = true;
    if (!work->request->once)
        fx_build_fail(b, FX_UNSUPPORTED, "it cannot be in a program that is kept");
    const fx_tensor *path = fx_known(b, n->in[0], "path");
    if (path->dtype != FX_STRING || path->shape.rank)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its path must be one string");
    const fx_string *text = path->data;
    const fx_file *file = fx_arena_open(b->arena, fx_arena_string(b->arena, text->data, text->size));
    char *contents = FX_NEW(b->arena, char, file->size);
    fx_check(fx_file_read(file, 0, file->size, contents));
    return fx_constant_data(b, FX_STRING, &(fx_shape){0}, &(fx_string){contents, file->size});
}

static const fx_tf_op rows[] = {{"ReadFile", read_file, 1, .port = "contents"}, {0}};

/* The state of a TensorArray or a stack lasts for one run of a graph. */
bool fx_compat_is_eager_op(const char *type) {
    const fx_tf_op *row = fx_tf_find_op(type);
    if (!row)
        return !strcmp(type, rows->name);
    return !(row->flags & FX_TF_SETUP_ONLY) && strncmp(type, "TensorArray", strlen("TensorArray")) != 0 &&
           strncmp(type, "Stack", strlen("Stack")) != 0;
}

/* ---- TensorFlow's nodes ---- */

static FxPb__Node *parse_node(fx_arena *arena, fx_bytes bytes) {
    FxPb__Node *node = fx_pb_parse(arena, &fx_pb__node__descriptor, bytes.data, bytes.size);
    if (!node)
        fx_raise(fx_fail(FX_UNSUPPORTED, "the op's attributes are too large"));
    return node;
}

static int by_key(const void *a, const void *b) {
    return strcmp((*(FxPb__Attribute *const *)a)->key, (*(FxPb__Attribute *const *)b)->key);
}

/* A session finds a random stream, a StableHLO module or a SentencePiece model by where its node lies. So such a node
 * lasts as long as the context, and equal ops share one, as they share a kernel in TensorFlow. */
static FxPb__Node *lasting_if_needed(planning *work, FxPb__Node *node) {
    fx_arena *scratch = &work->graph->arena, *arena = &work->context->arena;
    const fx_tf_op *row = fx_tf_find_op(node->op);
    if (!(row && fx_tf_default(scratch, row, "seed2")) && !fx_tf_find_attribute(node, "module") &&
        !fx_tf_find_attribute(node, "model"))
        return node;
    if (node->n_attr)
        qsort(node->attr, node->n_attr, sizeof(FxPb__Attribute *), by_key);
    node->device = NULL;
    const fx_bytes key = fx_pb_pack(scratch, node);
    FxPb__Node *lasting = fx_table_get(&work->context->lasting_nodes, key.data, key.size);
    if (!lasting) {
        lasting = parse_node(arena, key);
        fx_table_put(arena, &work->context->lasting_nodes, fx_arena_copy(arena, key.data, key.size), key.size, lasting);
    }
    return lasting;
}

/* TensorFlow's shared name for a resource that is shared with nothing is the same here as none. */
static void drop_anonymous_name(FxPb__Node *node) {
    static const char anonymous[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
    for (size_t i = 0; i < node->n_attr; i++) {
        ProtobufCBinaryData *text = &node->attr[i]->value->s;
        if (!strcmp(node->attr[i]->key, "shared_name") && text->len == strlen(anonymous) &&
            !memcmp(text->data, anonymous, text->len))
            text->len = 0;
    }
}

static const char *name_of(const planning *work, int source) {
    return work->nodes.body.entries.items[source]->def->name;
}

static void place_source(planning *work, const fx_eager_source *source) {
    fx_arena *arena = &work->graph->arena;
    FxPb__Node *node = source->node.data ? parse_node(arena, source->node) : fx_pb_new(arena, &fx_pb__node__descriptor);
    if (!source->node.data)
        node->op = "Placeholder";
    if (source->handle) {
        node->name = fx_arena_format(arena, "input_%d", work->nodes.body.entries.count);
    } else {
        /* A resource that has no shared name goes by its node's, so each execution has a new one. */
        drop_anonymous_name(node);
        work->subject = node = lasting_if_needed(work, node);
        node->name = fx_arena_format(arena, "eager_%" PRId64, work->request->serial);
    }
    node->n_input = (size_t)source->input_count;
    node->input = FX_NEW(arena, char *, source->input_count);
    for (int i = 0; i < source->input_count; i++)
        node->input[i] =
            fx_arena_format(arena, "%s:%d", name_of(work, source->inputs[i].source), source->inputs[i].output);
    fx_tf_body_add(arena, &work->nodes.body, node->name, node);
}

/* ---- Our graph ---- */

static void feed(fx_lowering *lowering, const fx_eager_request *request, const fx_eager_source *source,
                 const char *name) {
    fx_builder *b = lowering->builder;
    const fx_tensor *tensor = source->tensor;
    const fx_resource *resource = &source->handle->resource;
    b->origin = fx_arena_copy(b->arena, &(fx_origin){"input", name}, sizeof(fx_origin));
    if (!tensor) {
        fx_lower_feed(lowering, name, fx_emit(b, resource->op, resource->attributes, FX_RESOURCE, 0, NULL));
        return;
    }
    const fx_told told = fx_compat_told(source, request->detail);
    const fx_shape shape = told == FX_TOLD_RANK ? fx_shape_of_rank(tensor->shape.rank) : tensor->shape;
    fx_lower_feed(lowering, name,
                  told == FX_TOLD_VALUES
                      ? fx_constant(b, request->once ? tensor : fx_arena_copy_tensor(b->arena, tensor))
                      : fx_parameter(b, name, tensor->dtype, &shape));
}

static bool has_seed(const FxPb__Node *node, const char *name) {
    const FxPb__Value *seed = fx_tf_find_attribute(node, name);
    return seed && seed->i;
}

/* For TFE_ContextClearCaches. */
static void note_stream(TFE_Context *context, const FxPb__Node *node) {
    fx_stream *stream = fx_table_get(&context->session.streams, &node, sizeof(void *));
    if (!stream || !(has_seed(node, "seed") || has_seed(node, "seed2")) ||
        fx_table_get(&context->seeded, &stream, sizeof(void *)))
        return;
    fx_arena *arena = &context->arena;
    FX_PUSH(arena, context->seeded_streams, stream);
    fx_table_put(arena, &context->seeded, fx_arena_copy(arena, &stream, sizeof(void *)), sizeof(void *), stream);
}

static fx_value *observe(fx_builder *b, const fx_tf_tensor *tensor, void *context) {
    planning *work = context;
    note_stream(work->context, tensor->def);
    if (tensor->def == work->subject && tensor->index == work->outputs.count)
        FX_PUSH(b->arena, work->outputs, tensor->value);
    return tensor->value;
}

static fx_resource resource_of(const planning *work, fx_builder *b, const fx_value *value) {
    const fx_node *node = value->node;
    const bool lasts = node->op == &fx_op_variable ? !fx_variable_of(b, value)->temporary
                       : node->op == &fx_op_table  ? !fx_table_of(b, value)->temporary[0]
                                                   : node->op == &fx_op_sentencepiece;
    if (!lasts)
        fx_raise(fx_fail(FX_UNSUPPORTED, "%s gives a resource that lasts for only one run", work->subject->op));
    fx_resource resource = {work->context->serial, node->op};
    _Static_assert(sizeof(fx_sentencepiece_attributes) <= sizeof resource.attributes, "the largest of the three");
    memcpy(resource.attributes, node->attributes, node->op->attribute_size);
    return resource;
}

static bool is_input(const fx_eager_request *request, const fx_resource *resource) {
    for (int i = 0; i < request->sources.count - 1; i++)
        if (request->sources.items[i].handle->resource.attributes[0] == resource->attributes[0])
            return true;
    return false;
}

static void refuse_state(fx_node *node, void *subject) {
    if ((node->op->flags & (FX_STATEFUL | FX_EFFECT)) && node->op != &fx_op_fault && node->op != &fx_op_assert)
        fx_raise(fx_fail(FX_UNSUPPORTED,
                         "%s gives a list and has the stateful op %s, and an eager list is computed again at each use",
                         ((const FxPb__Node *)subject)->op, node->origin->op));
}

static void add_output(planning *work, fx_builder *b, fx_value *value) {
    fx_eager_output output = {fx_compat_type(work->subject, value->dtype), value->dtype};
    if (fx_is_dense(value->dtype)) {
        FX_PUSH(b->arena, b->graph->root.results, value);
    } else if (value->dtype == FX_RESOURCE && value->node->op != &fx_op_fault) {
        output.resource = resource_of(work, b, value);
        work->plan->once |= !is_input(work->request, &output.resource);
    } else if (fx_compat_calls(work->request->op)) {
        fx_region_walk(&b->graph->root, refuse_state, (void *)work->subject);
    }
    FX_PUSH(b->arena, work->plan->outputs, output);
}

static void lower(void *context) {
    planning *work = context;
    const fx_eager_request *request = work->request;
    fx_compat_check_eager_op(&work->graph->arena, request->op);
    for (int i = 0; i < request->sources.count; i++)
        place_source(work, &request->sources.items[i]);
    work->context->session.graph = &work->nodes;
    fx_builder *b = fx_builder_new(work->graph, &fx_cpu, FX_STRICT);
    fx_lowering *lowering = fx_lowering_new(b, &work->context->session);
    fx_compat_add_rows(lowering, rows);
    lowering->handles_last = !fx_compat_calls(request->op);
    for (int i = 0; i < request->sources.count; i++)
        if (!request->sources.items[i].node.data)
            feed(lowering, request, &request->sources.items[i], name_of(work, i));
    lowering->observe = observe;
    lowering->observer = work;
    fx_lower_target(lowering, work->subject->name);
    for (int i = 0; i < work->outputs.count; i++)
        add_output(work, b, work->outputs.items[i]);
    if (work->plan->once == request->once)
        work->plan->program = fx_compat_compile(b->graph);
}

/* False if there is nothing more to tell. */
static bool tell_more(const fx_eager_request *request, fx_detail *detail) {
    while (*detail < FX_UP_TO_ALL_TENSORS) {
        ++*detail;
        for (int i = 0; i < request->sources.count; i++) {
            const fx_eager_source *source = &request->sources.items[i];
            if (source->tensor && fx_compat_told(source, *detail) != fx_compat_told(source, request->detail))
                return true;
        }
    }
    return false;
}

void *fx_compat_plan_op(fx_graph *graph, void *context) {
    fx_eager_request *request = context;
    fx_eager_plan *plan = FX_NEW(&graph->arena, fx_eager_plan, 1);
    *plan = (fx_eager_plan){.detail = request->detail, .once = request->once};
    request->serial = request->serial ? request->serial : fx_compat_new_serial();
    planning work = {request, request->op->context, graph, request->op->context->library, .plan = plan};
    fx_status failure = fx_guard(lower, &work);
    if (fx_status_code(failure) == FX_UNSUPPORTED && (plan->once != request->once || tell_more(request, &plan->detail)))
        fx_status_free(failure);
    else
        fx_check(failure);
    return plan;
}
