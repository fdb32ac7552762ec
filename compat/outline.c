#include "outline.h"

#include <inttypes.h>
#include <stdlib.h>

#include "arguments.h"
#include "base/text.h"
#include "function.h"
#include "op_definition.h"

typedef struct {
    fx_arena *arena;
    const fx_outline *outline;
    FxPb__Function *function;
    fx_table taken;  /* names, which arguments, results and nodes share */
    fx_table inputs; /* the name of each argument, by that of its tensor */
    char **names;    /* by an operation's index: of its node, or else of an argument that it gives */
    bool *in_body;
} making;

static char *claim(making *work, const char *wanted) {
    char *name = (char *)wanted;
    for (int suffix = 0; fx_table_named(&work->taken, name); suffix++)
        name = fx_arena_format(work->arena, "%s_%d", wanted, suffix);
    fx_table_name(work->arena, &work->taken, name, name);
    return name;
}

/* An argument's name must match [a-z][a-z0-9_]*. */
static char *argument_name(making *work, const TF_Operation *operation) {
    char *name = fx_arena_format(work->arena, "%s", operation->def->name);
    for (char *at = name; *at; at++) {
        if (*at >= 'A' && *at <= 'Z')
            *at = (char)(*at - 'A' + 'a');
        else if (!(*at >= 'a' && *at <= 'z') && !(*at >= '0' && *at <= '9'))
            *at = '_';
    }
    name += strspn(name, "0123456789_");
    return claim(work, *name ? name : "unknown");
}

static const char *tensor_name(const making *work, TF_Output tensor) {
    return fx_compat_own_name(work->arena, work->outline->graph, tensor);
}

static FxPb__Argument *new_argument(const making *work, TF_Output tensor, char *name) {
    FxPb__Argument *argument = fx_pb_new(work->arena, &fx_pb__argument__descriptor);
    argument->name = name;
    argument->has_type = true;
    if (!(argument->type = (int32_t)fx_compat_facts(tensor)->type % FX_PB_REFERENCE_DTYPES))
        fx_raise(fx_fail(FX_UNSUPPORTED, "the dtype of '%s' is not known", tensor_name(work, tensor)));
    return argument;
}

static FxPb__Binding *new_binding(const making *work, char *key, char *value) {
    FxPb__Binding *binding = fx_pb_new(work->arena, &fx_pb__binding__descriptor);
    binding->key = key;
    binding->value = value;
    return binding;
}

/* Results come first, so that they get the names that they are given. */
static void declare_arguments(making *work) {
    const fx_outline *outline = work->outline;
    FxPb__Prototype *signature = work->function->signature;
    signature->output_arg = FX_NEW(work->arena, FxPb__Argument *, outline->output_count);
    for (int i = 0; i < outline->output_count; i++) {
        const char *given = outline->output_names ? outline->output_names[i] : NULL;
        if (given && fx_table_named(&work->taken, given))
            fx_raise(fx_reject("two outputs of '%s' are named '%s'", outline->name, given));
        char *name = given ? claim(work, given) : argument_name(work, outline->outputs[i].oper);
        signature->output_arg[signature->n_output_arg++] = new_argument(work, outline->outputs[i], name);
    }
    signature->input_arg = FX_NEW(work->arena, FxPb__Argument *, outline->input_count);
    for (int i = 0; i < outline->input_count; i++) {
        const TF_Output input = outline->inputs[i];
        const char *tensor = tensor_name(work, input);
        if (fx_table_named(&work->inputs, tensor))
            fx_raise(fx_reject("'%s' is given twice as an input of '%s'", tensor, outline->name));
        char *name = work->names[input.oper->index] = argument_name(work, input.oper);
        fx_table_name(work->arena, &work->inputs, tensor, name);
        signature->input_arg[signature->n_input_arg++] = new_argument(work, input, name);
    }
}

static const FxPb__OpDefinition *definition_of(const TF_Operation *operation) {
    const FxPb__OpDefinition *definition = fx_compat_definition_of((TF_Operation *)operation);
    if (!definition)
        fx_raise(fx_fail(FX_UNSUPPORTED, FX_UNKNOWN_OP ", which '%s' has", operation->def->op, operation->def->name));
    return definition;
}

/* In a function, an edge is an argument's name or "node:port:index". */
static char *edge_to(const making *work, TF_Output tensor) {
    const char *name = tensor_name(work, tensor);
    char *argument = fx_table_named(&work->inputs, name);
    if (argument)
        return argument;
    if (!work->in_body[tensor.oper->index])
        fx_raise(fx_reject("the function '%s' needs '%s', which is neither among its inputs nor in its body",
                           work->outline->name, name));
    const FxPb__OpDefinition *definition = definition_of(tensor.oper);
    const fx_op_instance op = {definition, {tensor.oper->def->n_attr, tensor.oper->def->attr}};
    int index = tensor.index;
    for (size_t i = 0; i < definition->n_output_arg; i++) {
        const int length = fx_compat_argument_length(op, definition->output_arg[i]);
        if (index < length)
            return fx_arena_format(work->arena, "%s:%s:%d", work->names[tensor.oper->index],
                                   definition->output_arg[i]->name, index);
        index -= length;
    }
    fx_raise(fx_reject("the function '%s' needs '%s', and there is no such output", work->outline->name, name));
}

static FxPb__Node *node_for(const making *work, const TF_Operation *operation) {
    FxPb__Node *node = fx_arena_copy(work->arena, operation->def, sizeof *node);
    node->name = work->names[operation->index];
    node->input = FX_NEW(work->arena, char *, operation->inputs.count + operation->controls.count);
    for (node->n_input = 0; node->n_input < (size_t)operation->inputs.count; node->n_input++)
        node->input[node->n_input] = edge_to(work, operation->inputs.items[node->n_input]);
    for (int i = 0; i < operation->controls.count; i++) {
        const TF_Operation *source = operation->controls.items[i];
        if (work->outline->drops_outer_controls && !work->in_body[source->index])
            continue;
        if (!work->names[source->index])
            fx_raise(fx_reject("'%s' must run after '%s', which is not in the body of the function '%s'",
                               operation->def->name, source->def->name, work->outline->name));
        node->input[node->n_input++] = fx_compat_edge_name(work->arena, work->names[source->index], -1);
    }
    qsort(node->input + operation->inputs.count, node->n_input - (size_t)operation->inputs.count, sizeof(char *),
          fx_by_name);
    return node;
}

/* A placeholder in a node stands for an attribute of the function, which has the kind of the one that it fills. */
static void declare_attributes(const making *work) {
    FxPb__Prototype *signature = work->function->signature;
    FX_VECTOR(FxPb__DeclaredAttribute *) declared = {0};
    fx_table seen = {0};
    for (int i = 0; i < work->outline->operation_count; i++) {
        const FxPb__Node *node = work->outline->operations[i]->def;
        const FxPb__OpDefinition *definition = definition_of(work->outline->operations[i]);
        signature->has_is_stateful = signature->is_stateful |= definition->is_stateful;
        for (size_t k = 0; k < node->n_attr; k++) {
            char *name = node->attr[k]->value ? node->attr[k]->value->placeholder : NULL;
            if (!name || fx_table_named(&seen, name))
                continue;
            const FxPb__OpAttribute *filled = fx_compat_declared_attribute(definition, node->attr[k]->key);
            if (!filled)
                fx_raise(fx_fail(FX_UNSUPPORTED, "'%s' has a placeholder for '%s', which %s does not declare",
                                 node->name, node->attr[k]->key, node->op));
            FxPb__DeclaredAttribute *added = fx_pb_new(work->arena, &fx_pb__declared_attribute__descriptor);
            added->name = name;
            added->type = filled->type;
            FX_PUSH(work->arena, declared, added);
            fx_table_name(work->arena, &seen, name, name);
        }
    }
    signature->attr = declared.items;
    signature->n_attr = (size_t)declared.count;
}

static void fill_body(making *work) {
    const fx_outline *outline = work->outline;
    FxPb__Function *function = work->function;
    for (int i = 0; i < outline->operation_count; i++) {
        const TF_Operation *operation = outline->operations[i];
        if (work->in_body[operation->index])
            fx_raise(fx_reject("'%s' is given twice for the body of '%s'", operation->def->name, outline->name));
        work->in_body[operation->index] = true;
        work->names[operation->index] = claim(work, operation->def->name);
    }
    function->node_def = FX_NEW(work->arena, FxPb__Node *, outline->operation_count);
    for (int i = 0; i < outline->operation_count; i++)
        function->node_def[function->n_node_def++] = node_for(work, outline->operations[i]);
    function->ret = FX_NEW(work->arena, FxPb__Binding *, outline->output_count);
    for (int i = 0; i < outline->output_count; i++)
        function->ret[function->n_ret++] =
            new_binding(work, function->signature->output_arg[i]->name, edge_to(work, outline->outputs[i]));
}

static void list_controls(const making *work) {
    const fx_outline *outline = work->outline;
    FxPb__Function *function = work->function;
    char **names = function->signature->control_output = FX_NEW(work->arena, char *, outline->control_count);
    function->control_ret = FX_NEW(work->arena, FxPb__Binding *, outline->control_count);
    fx_table seen = {0};
    for (int i = 0; i < outline->control_count; i++) {
        const TF_Operation *operation = outline->controls[i];
        names[i] = outline->control_names ? (char *)outline->control_names[i] : operation->def->name;
        if (!*names[i] || fx_table_named(&seen, names[i]))
            fx_raise(fx_reject("the control outputs of '%s' need different names, not '%s'", outline->name, names[i]));
        if (!work->names[operation->index])
            fx_raise(
                fx_reject("the control output '%s' is not in the body of '%s'", operation->def->name, outline->name));
        fx_table_name(work->arena, &seen, names[i], names[i]);
        function->control_ret[i] = new_binding(work, names[i], work->names[operation->index]);
    }
    function->signature->n_control_output = function->n_control_ret = (size_t)outline->control_count;
    qsort(names, function->n_control_ret, sizeof *names, fx_by_name);
}

FxPb__Function *fx_compat_outline(fx_arena *arena, const fx_outline *outline) {
    const int count = outline->graph->operations.count;
    FxPb__Function *function = fx_pb_new(arena, &fx_pb__function__descriptor);
    making work = {arena, outline, function, .names = FX_NEW(arena, char *, count), FX_NEW(arena, bool, count)};
    function->signature = fx_pb_new(arena, &fx_pb__prototype__descriptor);
    function->signature->description =
        outline->description && *outline->description ? (char *)outline->description : NULL;
    declare_arguments(&work);
    fill_body(&work);
    declare_attributes(&work);
    list_controls(&work);
    function->signature->name = (char *)outline->name;
    if (outline->hashed) {
        const fx_bytes bytes = fx_pb_pack(arena, function);
        function->signature->name =
            fx_arena_format(arena, "%s_%016" PRIx64, outline->name, fx_hash(bytes.data, bytes.size));
    }
    return function;
}

/* ---- The C API ---- */

typedef struct {
    fx_arena arena;
    fx_outline outline;
    TF_Function *function;
} request;

static void check_tensors(request *work, int count, const TF_Output *tensors) {
    for (int i = 0; i < count; i++) {
        const char *name = fx_compat_own_name(&work->arena, work->outline.graph, tensors[i]);
        if ((int)fx_compat_facts(tensors[i])->type > FX_PB_REFERENCE_DTYPES)
            fx_raise(fx_reject("'%s' is a reference to a variable, which a function cannot take or give", name));
    }
}

static void check_operations(request *work, int count, const TF_Operation *const *operations) {
    for (int i = 0; i < count; i++)
        fx_compat_expect_own(work->outline.graph, operations[i]);
}

/* All but those that give the inputs. */
static void choose_operations(request *work) {
    fx_outline *outline = &work->outline;
    const TF_Graph *graph = outline->graph;
    const TF_Operation **chosen = FX_NEW(&work->arena, const TF_Operation *, graph->operations.count);
    bool *is_input = FX_NEW(&work->arena, bool, graph->operations.count);
    for (int i = 0; i < outline->input_count; i++) {
        TF_Operation *source = outline->inputs[i].oper;
        if (fx_compat_output_count(source) != 1)
            fx_raise(fx_reject("the input '%s' has %d outputs, so the operations of the function '%s' must be listed",
                               source->def->name, fx_compat_output_count(source), outline->name));
        is_input[source->index] = true;
    }
    outline->operations = chosen;
    outline->operation_count = 0;
    for (int i = 0; i < graph->operations.count; i++)
        if (!is_input[i])
            chosen[outline->operation_count++] = graph->operations.items[i];
}

static void make_function(void *context) {
    request *work = context;
    const fx_outline *outline = &work->outline;
    if (outline->operation_count < -1 || outline->input_count < 0 || outline->output_count < 0 ||
        outline->control_count < 0)
        fx_raise(fx_reject("a count for the function '%s' is negative", outline->name));
    check_tensors(work, outline->input_count, outline->inputs);
    check_tensors(work, outline->output_count, outline->outputs);
    check_operations(work, outline->operation_count, outline->operations);
    check_operations(work, outline->control_count, outline->controls);
    if (outline->operation_count < 0)
        choose_operations(work);
    const FxPb__Function *body = fx_compat_outline(&work->arena, outline);
    const fx_bytes bytes = fx_pb_pack(&work->arena, body);
    work->function = fx_compat_new_function(bytes.data, bytes.size);
    fx_compat_enclose_differentiated(&work->arena, &outline->graph->tf, body, work->function);
}

FX_API TF_Function *TF_GraphToFunctionWithControlOutputs(
    const TF_Graph *graph, const char *name, unsigned char hashed, int operation_count,
    const TF_Operation *const *operations, int input_count, const TF_Output *inputs, int output_count,
    const TF_Output *outputs, const char *const *output_names, int control_count, const TF_Operation *const *controls,
    const char *const *control_names, const TF_FunctionOptions *options, const char *description, TF_Status *status) {
    request work = {.outline = {.graph = (TF_Graph *)graph,
                                .name = name,
                                .description = description,
                                .hashed = hashed,
                                .operation_count = operation_count,
                                .input_count = input_count,
                                .output_count = output_count,
                                .control_count = control_count,
                                .operations = operations,
                                .controls = controls,
                                .inputs = inputs,
                                .outputs = outputs,
                                .output_names = output_names,
                                .control_names = control_names}};
    if (!fx_compat_report(status, fx_compat_locked(work.outline.graph, make_function, &work))) {
        TF_DeleteFunction(work.function);
        work.function = NULL;
    }
    fx_arena_clear(&work.arena);
    return work.function;
}

FX_API TF_Function *TF_GraphToFunction(const TF_Graph *graph, const char *name, unsigned char hashed,
                                       int operation_count, const TF_Operation *const *operations, int input_count,
                                       const TF_Output *inputs, int output_count, const TF_Output *outputs,
                                       const char *const *output_names, const TF_FunctionOptions *options,
                                       const char *description, TF_Status *status) {
    return TF_GraphToFunctionWithControlOutputs(graph, name, hashed, operation_count, operations, input_count, inputs,
                                                output_count, outputs, output_names, 0, NULL, NULL, options,
                                                description, status);
}
