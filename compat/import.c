/* Importing a GraphDef, under a prefix and with some of its tensors replaced. */
#include "import.h"

#include "order.h"

typedef enum { PREFIX, DEVICE, MAPPING, CONTROL, RETURN_OUTPUT, RETURN_OPERATION } option_kind;

typedef struct {
    option_kind kind;
    const char *name;
    int index; /* -1 for a control edge */
    TF_Output target;
} option;

struct TF_ImportGraphDefOptions {
    fx_arena arena;
    fx_status failure;
    bool unique_names, unique_prefix;
    option next;
    FX_VECTOR(option) list;
};

/* It lives in the graph's arena, and holds a reference to the graph. */
struct TF_ImportGraphDefResults {
    TF_Graph *graph;
    FX_VECTOR(TF_Output) outputs;
    FX_VECTOR(TF_Operation *) operations;
    FX_VECTOR(const char *) missing_names;
    FX_VECTOR(int) missing_indices;
};

FX_API TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void) {
    return fx_allocate_zeroed(1, sizeof(TF_ImportGraphDefOptions));
}

FX_API void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *options) {
    if (!options)
        return;
    fx_status_free(options->failure);
    fx_arena_clear(&options->arena);
    fx_free(options);
}

static void keep_next(void *context) {
    TF_ImportGraphDefOptions *options = context;
    options->next.name = fx_arena_format(&options->arena, "%s", options->next.name);
    FX_PUSH(&options->arena, options->list, options->next);
}

static void add(TF_ImportGraphDefOptions *options, option added) {
    options->next = added;
    if (!options->failure)
        options->failure = fx_guard(keep_next, options);
}

static int count_of(const TF_ImportGraphDefOptions *options, option_kind kind) {
    int count = 0;
    for (int i = 0; i < options->list.count; i++)
        count += options->list.items[i].kind == kind;
    return count;
}

static const char *last_of(const TF_ImportGraphDefOptions *options, option_kind kind) {
    for (int i = options->list.count - 1; i >= 0; i--)
        if (options->list.items[i].kind == kind)
            return options->list.items[i].name;
    return "";
}

FX_API void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *options, const char *prefix) {
    add(options, (option){PREFIX, prefix});
}

FX_API void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions *options, const char *device) {
    add(options, (option){DEVICE, device});
}

FX_API void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions *options, unsigned char wanted) {
    options->unique_names = wanted;
}

FX_API void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions *options, unsigned char wanted) {
    options->unique_prefix = wanted;
}

FX_API void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions *options, const char *name, int index,
                                                    TF_Output target) {
    add(options, (option){MAPPING, name, index, target});
}

FX_API void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions *options, const char *name,
                                                           TF_Operation *target) {
    add(options, (option){MAPPING, name, -1, {target, -1}});
}

FX_API void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions *options, TF_Operation *operation) {
    add(options, (option){CONTROL, "", -1, {operation, -1}});
}

FX_API void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions *options, const char *name, int index) {
    add(options, (option){RETURN_OUTPUT, name, index});
}

FX_API void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions *options, const char *name) {
    add(options, (option){RETURN_OPERATION, name});
}

FX_API int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions *options) {
    return count_of(options, RETURN_OUTPUT);
}

FX_API int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions *options) {
    return count_of(options, RETURN_OPERATION);
}

typedef struct {
    TF_Graph *graph;
    const TF_Buffer *bytes;
    const TF_ImportGraphDefOptions *options;
    const char *prefix;
    fx_table names;    /* the new name of each node, by its old one */
    fx_table taken;    /* the graph's names, and the scopes in them */
    fx_table mappings; /* options, by the name of the edge that they replace */
    fx_table used;     /* those of them that replaced one */
    TF_ImportGraphDefResults *results;
} import;

static void note_taken_names(import *work) {
    for (int i = 0; i < work->graph->operations.count; i++) {
        char *name = work->graph->operations.items[i]->def->name;
        for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
            fx_table_put(&work->graph->arena, &work->taken, name, (size_t)(slash - name), name);
        fx_table_name(&work->graph->arena, &work->taken, name, name);
    }
}

static char *unique_name(import *work, char *name) {
    char *unique = name;
    for (int suffix = 1;
         fx_table_named(&work->taken, unique) || (unique != name && fx_table_named(&work->names, unique));)
        unique = fx_arena_format(&work->graph->arena, "%s_%d", name, suffix++);
    return unique;
}

static bool is_scope_taken(const TF_Graph *graph, const char *scope) {
    const size_t length = strlen(scope);
    for (int i = 0; i < graph->operations.count; i++) {
        const char *name = graph->operations.items[i]->def->name;
        if (!strncmp(name, scope, length) && (!name[length] || name[length] == '/'))
            return true;
    }
    return false;
}

char *fx_compat_unique_scope(TF_Graph *graph, const char *name) {
    char *unique = fx_arena_format(&graph->arena, "%s", name);
    for (int suffix = 1; is_scope_taken(graph, unique); suffix++)
        unique = fx_arena_format(&graph->arena, "%s_%d", name, suffix);
    return unique;
}

/* TensorFlow is stricter with an imported name than with that of a node that is built. */
static void check_name(const char *name, const char *what) {
    for (const char *at = name; at == name || *at || at[-1] == '>'; at++) {
        const bool is_plain =
            (*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z') || (*at >= '0' && *at <= '9') || *at == '.';
        if (!is_plain && (at == name || at[-1] == '>' || !strchr("_-/>", *at)))
            fx_raise(fx_reject("an imported node cannot have the %s '%s'. It must start with a letter, a digit or '.', "
                               "and may go on with those and '_', '-', '/' and '>'",
                               what, name));
    }
}

static void choose_names(import *work, const FxPb__Graph *definition) {
    fx_arena *arena = &work->graph->arena;
    const char *given = last_of(work->options, PREFIX);
    char *prefix = fx_arena_string(arena, given, strlen(given) - (*given && given[strlen(given) - 1] == '/'));
    if (work->options->unique_names)
        note_taken_names(work);
    prefix = *prefix && work->options->unique_prefix ? fx_compat_unique_scope(work->graph, prefix) : prefix;
    work->prefix = *prefix ? fx_arena_format(arena, "%s/", prefix) : "";
    if (*prefix)
        check_name(prefix, "prefix");
    for (size_t i = 0; i < definition->n_node; i++) {
        check_name(definition->node[i]->name, "name");
        fx_table_name(arena, &work->names, definition->node[i]->name, definition->node[i]->name);
    }
    for (size_t i = 0; i < definition->n_node; i++) {
        FxPb__Node *node = definition->node[i];
        char *name = *prefix ? fx_arena_format(arena, "%s%s", work->prefix, node->name) : node->name;
        name = work->options->unique_names ? unique_name(work, name) : name;
        fx_table_name(arena, &work->names, node->name, name);
        node->name = name;
    }
}

static char *new_name(const import *work, const char *old, size_t length) {
    char *name = fx_table_get(&work->names, old, length);
    if (!name)
        fx_raise(fx_reject("the GraphDef has no node '%.*s'", (int)length, old));
    return name;
}

/* The outputs of an op that is not supported cannot be counted. */
static bool has_output(TF_Operation *operation, int index) {
    const char *op = operation->def->op;
    if (index < 0 || (!fx_tf_find_op(op) && !fx_table_named(&operation->graph->tf.functions, op)))
        return index >= -1;
    return index < fx_compat_output_count(operation);
}

/* Returns whether the edge still comes from an imported node. */
static bool rename_edge(import *work, char **edge) {
    fx_arena *arena = &work->graph->arena;
    char *name = *edge + (**edge == '^');
    size_t length = strcspn(name, ":"), key_length = strlen(*edge) - (strcmp(name + length, ":0") ? 0 : 2);
    option *mapping = fx_table_get(&work->mappings, *edge, key_length);
    if (mapping) {
        fx_table_put(arena, &work->used, *edge, key_length, mapping);
        *edge = fx_compat_own_name(arena, work->graph, mapping->target);
        if (!has_output(mapping->target.oper, mapping->target.index))
            fx_raise(fx_reject("the options map '%s' to '%s', but there is no such output", mapping->name, *edge));
    } else if (strlen(new_name(work, name, length)) != length) {
        *edge = fx_arena_format(arena, "%s%s%s", name == *edge ? "" : "^", new_name(work, name, length), name + length);
    }
    return !mapping;
}

static void replace_text(fx_arena *arena, ProtobufCBinaryData *text, size_t at, const char *added) {
    char *longer = fx_arena_format(arena, "%.*s%s%.*s", (int)at, (char *)text->data, added, (int)(text->len - at),
                                   (char *)text->data + at);
    *text = (ProtobufCBinaryData){strlen(longer), (uint8_t *)longer};
}

void fx_compat_prefix_attributes(fx_arena *arena, const FxPb__Node *node, const char *prefix) {
    static const char mark[] = "loc:@";
    FxPb__Value *frame = (FxPb__Value *)fx_tf_find_attribute(node, "frame_name");
    const FxPb__Value *places = fx_tf_find_attribute(node, "_class");
    if (frame && frame->s.len)
        replace_text(arena, &frame->s, 0, prefix);
    for (size_t i = 0; places && places->list && i < places->list->n_s; i++)
        if (places->list->s[i].len > strlen(mark))
            replace_text(arena, &places->list->s[i], strlen(mark), prefix);
}

/* Only the options lead to operations that the graph has already, and they may name one several times. */
static void drop_repeated_controls(const TF_Graph *graph, FxPb__Node *node) {
    size_t kept = 0;
    for (size_t i = 0; i < node->n_input; i++) {
        char *edge = node->input[i];
        size_t same = *edge == '^' && fx_compat_find(graph, edge + 1) ? 0 : kept;
        while (same < kept && strcmp(node->input[same], edge) != 0)
            same++;
        if (same == kept)
            node->input[kept++] = edge;
    }
    node->n_input = kept;
}

static void rewrite(import *work, FxPb__Node *node) {
    fx_arena *arena = &work->graph->arena;
    const TF_ImportGraphDefOptions *options = work->options;
    bool inherits_controls = false;
    for (size_t i = 0; i < node->n_input; i++)
        inherits_controls |= rename_edge(work, &node->input[i]);
    for (int i = 0; !inherits_controls && i < options->list.count; i++) {
        if (options->list.items[i].kind != CONTROL)
            continue;
        char **inputs = FX_NEW(arena, char *, node->n_input + 1);
        for (size_t k = 0; k < node->n_input; k++)
            inputs[k] = node->input[k];
        inputs[node->n_input++] = fx_compat_own_name(arena, work->graph, options->list.items[i].target);
        node->input = inputs;
    }
    drop_repeated_controls(work->graph, node);
    if (!*node->device && *last_of(options, DEVICE))
        node->device = fx_arena_format(arena, "%s", last_of(options, DEVICE));
    if (*work->prefix)
        fx_compat_prefix_attributes(arena, node, work->prefix);
}

static TF_Operation *imported(const import *work, const char *name) {
    return fx_compat_find(work->graph, new_name(work, name, strlen(name)));
}

static void add_result(const import *work, const option *asked) {
    fx_arena *arena = &work->graph->arena;
    TF_ImportGraphDefResults *results = work->results;
    const char *edge = fx_compat_edge_name(arena, asked->name, asked->index);
    const option *mapping = fx_table_named(&work->mappings, edge);
    if (asked->kind == MAPPING && !fx_table_named(&work->used, edge) &&
        (!fx_table_named(&work->names, asked->name) || !has_output(imported(work, asked->name), asked->index))) {
        FX_PUSH(arena, results->missing_names, fx_arena_format(arena, "%s", asked->name));
        FX_PUSH(arena, results->missing_indices, asked->index);
    } else if (asked->kind == RETURN_OUTPUT && mapping) {
        FX_PUSH(arena, results->outputs, mapping->target);
    } else if (asked->kind == RETURN_OUTPUT || asked->kind == RETURN_OPERATION) {
        TF_Operation *found = imported(work, asked->name);
        if (asked->kind == RETURN_OUTPUT && !has_output(found, asked->index))
            fx_raise(fx_reject("the options ask for output %d of '%s', which has %d", asked->index, asked->name,
                               fx_compat_output_count(found)));
        if (asked->kind == RETURN_OUTPUT)
            FX_PUSH(arena, results->outputs, (TF_Output){found, asked->index});
        else
            FX_PUSH(arena, results->operations, found);
    }
}

FxPb__Graph *fx_compat_parse_graph(TF_Graph *graph, fx_bytes bytes) {
    FxPb__Graph *definition = fx_pb_parse(&graph->arena, &fx_pb__graph__descriptor, bytes.data, bytes.size);
    if (!definition)
        fx_raise(fx_reject("Invalid GraphDef: its %zu bytes are cut off, corrupt, or of another kind of file. "
                           "A saved_model.pb is loaded with TF_LoadSessionFromSavedModel",
                           bytes.size));
    return definition;
}

void fx_compat_append_checked(TF_Graph *graph, const FxPb__Graph *definition) {
    const int first = graph->operations.count;
    for (size_t i = 0; i < definition->n_node; i++)
        if (strchr(definition->node[i]->name, ' '))
            fx_raise(fx_reject("a node of a GraphDef cannot have the name '%s'", definition->node[i]->name));
    fx_compat_append(graph, definition);
    fx_compat_order(&graph->arena, graph, first);
}

static void import_graph(void *context) {
    import *work = context;
    fx_arena *arena = &work->graph->arena;
    const TF_ImportGraphDefOptions *options = work->options;
    if (options->failure)
        fx_raise(fx_out_of_memory());
    FxPb__Graph *definition = fx_compat_parse_graph(work->graph, (fx_bytes){work->bytes->data, work->bytes->length});
    for (int i = 0; i < options->list.count; i++) {
        option *at = &options->list.items[i];
        if (at->kind == MAPPING && (at->index < 0) != (at->target.index < 0))
            fx_raise(fx_reject("the options map '%s' between a control edge and a tensor", at->name));
        if (at->kind == MAPPING)
            fx_table_name(arena, &work->mappings, fx_compat_edge_name(arena, at->name, at->index), at);
    }
    choose_names(work, definition);
    for (size_t i = 0; i < definition->n_node; i++)
        rewrite(work, definition->node[i]);
    fx_compat_append_checked(work->graph, definition);
    work->results = FX_NEW(arena, TF_ImportGraphDefResults, 1);
    work->results->graph = work->graph;
    for (int i = 0; i < options->list.count; i++)
        add_result(work, &options->list.items[i]);
}

FX_API TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(TF_Graph *graph, const TF_Buffer *bytes,
                                                                   const TF_ImportGraphDefOptions *options,
                                                                   TF_Status *status) {
    static const TF_ImportGraphDefOptions none;
    const TF_ImportGraphDefOptions *chosen = options ? options : &none;
import work = {graph, bytes, chosen };
    if (!fx_compat_report(status, fx_compat_locked(graph, import_graph, &work)))
        return NULL;
    graph->references++;
    return work.results;
}

FX_API TF_ImportGraphDefResults *
TF_GraphImportGraphDefWithResultsNoSerialization(TF_Graph *graph, const TF_Buffer *object,
                                                 const TF_ImportGraphDefOptions *options, TF_Status *status) {
    fx_compat_report(status, fx_fail(FX_UNSUPPORTED,
                                     "Flexor does not implement %s, which takes one of TensorFlow's C++ objects. "
                                     "Serialise it for TF_GraphImportGraphDefWithResults",
                                     __func__));
    return NULL;
}

FX_API void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults *results) {
    if (results)
        TF_DeleteGraph(results->graph);
}

FX_API void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *bytes, const TF_ImportGraphDefOptions *options,
                                   TF_Status *status) {
    TF_DeleteImportGraphDefResults(TF_GraphImportGraphDefWithResults(graph, bytes, options, status));
}

FX_API void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph *graph, const TF_Buffer *bytes,
                                                    const TF_ImportGraphDefOptions *options, TF_Output *outputs,
                                                    int count, TF_Status *status) {
    if (count != count_of(options, RETURN_OUTPUT)) {
        fx_compat_report(status,
                         fx_reject("the options ask for %d outputs, not %d", count_of(options, RETURN_OUTPUT), count));
        return;
    }
    TF_ImportGraphDefResults *results = TF_GraphImportGraphDefWithResults(graph, bytes, options, status);
    for (int i = 0; results && i < count; i++)
        outputs[i] = results->outputs.items[i];
    TF_DeleteImportGraphDefResults(results);
}

FX_API void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults *results, int *count, TF_Output **outputs) {
    *count = results->outputs.count;
    *outputs = results->outputs.items;
}

FX_API void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults *results, int *count,
                                                     TF_Operation ***operations) {
    *count = results->operations.count;
    *operations = results->operations.items;
}

FX_API void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults *results, int *count,
                                                               const char ***names, int **indices) {
    *count = results->missing_names.count;
    *names = results->missing_names.items;
    *indices = results->missing_indices.items;
}
