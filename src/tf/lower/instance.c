/* Making a function's body for the attributes of a call. */
#include "tf/lower/library.h"

typedef struct {
    fx_arena *arena;
    const FxPb__Prototype *signature;
    fx_tf_attributes given;
} instance;

static bool is_open(const FxPb__Value *value) {
    bool open = value && (value->placeholder || (value->func && value->func->n_attr));
    for (size_t i = 0; value && value->list && i < value->list->n_func; i++)
        open |= value->list->func[i]->n_attr > 0;
    return open;
}

static bool has_open_attribute(const FxPb__Node *node) {
    for (size_t i = 0; i < node->n_attr; i++)
        if (is_open(node->attr[i]->value))
            return true;
    return false;
}

static bool has_open_argument(size_t count, FxPb__Argument *const *arguments) {
    for (size_t i = 0; i < count; i++)
        if (*arguments[i]->type_attr || *arguments[i]->number_attr || *arguments[i]->type_list_attr)
            return true;
    return false;
}

bool fx_tf_is_generic(const FxPb__Function *function) {
    const FxPb__Prototype *signature = function->signature;
    bool generic = has_open_argument(signature->n_input_arg, signature->input_arg) ||
                   has_open_argument(signature->n_output_arg, signature->output_arg);
    for (size_t i = 0; !generic && i < function->n_node_def; i++)
        generic = has_open_attribute(function->node_def[i]);
    return generic;
}

static const FxPb__Value *value_for(const instance *work, const char *name) {
    const FxPb__Value *value = fx_tf_find_value(work->given, name);
    for (size_t i = 0; !value && i < work->signature->n_attr; i++)
        if (!strcmp(work->signature->attr[i]->name, name))
            value = work->signature->attr[i]->default_value;
    if (!value)
        fx_raise(fx_fail(FX_INVALID_MODEL, "it lacks the attribute '%s', which the function '%s' needs", name,
                         work->signature->name));
    return value;
}

static const FxPb__Value *value_of_kind(const instance *work, const char *name, fx_tf_kind kind) {
    const FxPb__Value *value = value_for(work, name);
    fx_tf_expect_kind(name, value, kind);
    return value;
}

static FxPb__Attribute *substitute(const instance *work, const FxPb__Attribute *attribute, int depth);

/* Such attributes could double in size with each call, so they have a limit. */
static FxPb__FunctionName *substitute_in_name(const instance *work, const FxPb__FunctionName *name, int depth) {
    fx_tf_attributes own = fx_tf_attributes_of(work->arena, name);
    FxPb__FunctionName *copy = fx_arena_copy(work->arena, name, sizeof *name);
    copy->attr = FX_NEW(work->arena, ProtobufCBinaryData, own.count);
    for (size_t i = 0, size = 0; i < own.count; i++) {
        fx_bytes bytes = {0};
        if (depth < FX_MAX_NESTING)
            bytes = fx_pb_pack(work->arena, substitute(work, own.items[i], depth + 1));
        if (depth >= FX_MAX_NESTING || (size += bytes.size) > FX_MAX_KEY_BYTES)
            fx_raise(fx_fail(FX_UNSUPPORTED, "the attributes for '%s' are past the limit of %d deep, or of %d bytes",
                             name->name, FX_MAX_NESTING, FX_MAX_KEY_BYTES));
        copy->attr[i] = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
    }
    return copy;
}

static FxPb__Attribute *substitute(const instance *work, const FxPb__Attribute *attribute, int depth) {
    fx_arena *arena = work->arena;
    FxPb__Attribute *copy = fx_arena_copy(arena, attribute, sizeof *attribute);
    const FxPb__Value *old = attribute->value;
    if (!is_open(old))
        return copy;
    FxPb__Value *value = copy->value =
        fx_arena_copy(arena, old->placeholder ? value_for(work, old->placeholder) : old, sizeof *old);
    if (old->placeholder)
        return copy;
    if (old->func)
        value->func = substitute_in_name(work, old->func, depth);
    if (old->list) {
        value->list = fx_arena_copy(arena, old->list, sizeof *old->list);
        value->list->func = FX_NEW(arena, FxPb__FunctionName *, old->list->n_func);
        for (size_t i = 0; i < old->list->n_func; i++)
            value->list->func[i] = substitute_in_name(work, old->list->func[i], depth);
    }
    return copy;
}

static const FxPb__Node *closed_node(const instance *work, const FxPb__Node *node) {
    if (!has_open_attribute(node))
        return node;
    FxPb__Node *copy = fx_arena_copy(work->arena, node, sizeof *node);
    copy->attr = FX_NEW(work->arena, FxPb__Attribute *, node->n_attr);
    for (size_t i = 0; i < node->n_attr; i++)
        copy->attr[i] = substitute(work, node->attr[i], 0);
    return copy;
}

static fx_tf_argument read_argument(const instance *work, const FxPb__Argument *declared) {
    fx_tf_argument argument = {declared->name, .count = 1, .type = declared->type};
    int64_t count = 1;
    if (*declared->type_attr)
        argument.type = value_of_kind(work, declared->type_attr, FX_TF_TYPE)->type;
    if (*declared->number_attr) {
        count = value_of_kind(work, declared->number_attr, FX_TF_INT)->i;
    } else if (*declared->type_list_attr) {
        const FxPb__List *list = value_of_kind(work, declared->type_list_attr, FX_TF_LIST_OF | FX_TF_TYPE)->list;
        count = list ? (int64_t)list->n_type : 0;
        argument.types = list ? list->type : NULL;
    }
    if (count < 0 || count > FX_MAX_OUTPUTS)
        fx_raise(fx_fail(FX_INVALID_MODEL, "the argument '%s' of '%s' cannot be a list of %lld", declared->name,
                         work->signature->name, (long long)count));
    argument.count = (int)count;
    return argument;
}

static void read_arguments(const instance *work, size_t count, FxPb__Argument *const *declared,
                           fx_tf_arguments *arguments) {
    arguments->items = FX_NEW(work->arena, fx_tf_argument, count);
    for (size_t i = 0; i < count; i++) {
        fx_tf_argument *argument = &arguments->items[arguments->count++];
        *argument = read_argument(work, declared[i]);
        argument->first = arguments->total;
        if (fx_table_named(&arguments->names, argument->name))
            fx_raise(fx_fail(FX_INVALID_MODEL, "two arguments of '%s' are named '%s'", work->signature->name,
                             argument->name));
        if ((arguments->total += argument->count) > FX_MAX_OUTPUTS)
            fx_raise(fx_fail(FX_UNSUPPORTED, "the arguments of '%s' are past the limit of %d tensors",
                             work->signature->name, FX_MAX_OUTPUTS));
        fx_table_name(work->arena, &arguments->names, argument->name, argument);
    }
}

const fx_tf_body *fx_tf_instantiate(fx_arena *arena, const FxPb__Function *function, fx_tf_attributes given) {
    const FxPb__Prototype *signature = function->signature;
    const instance work = {arena, signature, given};
    fx_tf_body *body = FX_NEW(arena, fx_tf_body, 1);
    body->function = function;
    read_arguments(&work, signature->n_input_arg, signature->input_arg, &body->inputs);
    read_arguments(&work, signature->n_output_arg, signature->output_arg, &body->outputs);
    for (size_t i = 0; i < function->n_ret; i++) {
        fx_tf_argument *output = fx_table_named(&body->outputs.names, function->ret[i]->key);
        if (output)
            output->source = function->ret[i]->value;
    }
    for (int i = 0; i < body->inputs.count; i++)
        fx_tf_body_add(arena, body, body->inputs.items[i].name, NULL);
    for (size_t i = 0; i < function->n_node_def; i++)
        fx_tf_body_add(arena, body, function->node_def[i]->name, closed_node(&work, function->node_def[i]));
    return body;
}
