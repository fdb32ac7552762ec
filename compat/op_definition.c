#include "op_definition.h"

#include "tf/lower/library.h"

static const struct {
    char name[sizeof "string"];
    uint8_t type;
} kinds[] = {
    [FX_TF_STRING] = {"string", TF_ATTR_STRING}, [FX_TF_INT] = {"int", TF_ATTR_INT},
    [FX_TF_FLOAT] = {"float", TF_ATTR_FLOAT},    [FX_TF_BOOL] = {"bool", TF_ATTR_BOOL},
    [FX_TF_TYPE] = {"type", TF_ATTR_TYPE},       [FX_TF_SHAPE] = {"shape", TF_ATTR_SHAPE},
    [FX_TF_TENSOR] = {"tensor", TF_ATTR_TENSOR}, [FX_TF_FUNCTION] = {"func", TF_ATTR_FUNC},
};

char *fx_compat_kind_name(fx_arena *arena, fx_tf_kind kind) {
    return fx_arena_format(arena, kind & FX_TF_LIST_OF ? "list(%s)" : "%s", kinds[kind & ~FX_TF_LIST_OF].name);
}

TF_AttrType fx_compat_attribute_type(const FxPb__OpAttribute *attribute) {
    return (TF_AttrType)kinds[attribute->kind & ~FX_TF_LIST_OF].type;
}

static fx_tf_kind kind_of(fx_arena *arena, const FxPb__OpDefinition *definition, const FxPb__OpAttribute *attribute) {
    const fx_tf_kind list = strchr(attribute->type, '(') ? FX_TF_LIST_OF : FX_TF_NO_VALUE;
    for (fx_tf_kind kind = FX_TF_STRING; kind <= FX_TF_FUNCTION; kind++)
        if (!strcmp(attribute->type, fx_compat_kind_name(arena, list | kind)))
            return list | kind;
    fx_raise(fx_reject("the function '%s' declares its attribute '%s' as '%s', which is no kind of attribute",
                       definition->name, attribute->name, attribute->type));
}

/* A name that is written and empty is one that is left out. */
static void drop_empty_names(size_t count, FxPb__OpArgument *const *arguments) {
    for (size_t i = 0; i < count; i++) {
        char **names[] = {&arguments[i]->type_attr, &arguments[i]->number_attr, &arguments[i]->type_list_attr};
        for (size_t k = 0; k < FX_COUNT(names); k++)
            *names[k] = *names[k] && **names[k] ? *names[k] : NULL;
    }
}

const FxPb__OpDefinition *fx_compat_signature_definition(fx_arena *arena, const FxPb__Prototype *signature) {
    const fx_bytes bytes = fx_pb_pack(arena, signature);
    FxPb__OpDefinition *definition = fx_pb_parse(arena, &fx_pb__op_definition__descriptor, bytes.data, bytes.size);
    if (!definition)
        fx_raise(fx_reject("the signature of the function '%s' is corrupt", signature->name));
    drop_empty_names(definition->n_input_arg, definition->input_arg);
    drop_empty_names(definition->n_output_arg, definition->output_arg);
    for (size_t i = 0; i < definition->n_attr; i++)
        definition->attr[i]->kind = (int32_t)kind_of(arena, definition, definition->attr[i]);
    return definition;
}

const FxPb__OpDefinition *fx_compat_find_definition(fx_arena *arena, const fx_tf_graph *graph, const char *type) {
    const FxPb__OpDefinition *definition = fx_compat_op_definition(type);
    const FxPb__Function *function = definition ? NULL : fx_tf_function(graph, type);
    return function ? fx_compat_signature_definition(arena, function->signature) : definition;
}

const FxPb__OpAttribute *fx_compat_declared_attribute(const FxPb__OpDefinition *definition, const char *name) {
    for (size_t i = 0; i < definition->n_attr; i++)
        if (!strcmp(definition->attr[i]->name, name))
            return definition->attr[i];
    return NULL;
}

static const FxPb__Value *value_of(fx_op_instance op, const char *name, fx_tf_kind kind) {
    const FxPb__Value *value = fx_tf_find_value(op.attributes, name);
    const FxPb__OpAttribute *declared = value ? NULL : fx_compat_declared_attribute(op.definition, name);
    if (!value && !(declared && (value = declared->default_value)))
        fx_raise(fx_fail(FX_NOT_FOUND, "%s lacks the attribute '%s'", op.definition->name, name));
    fx_tf_expect_kind(name, value, kind);
    return value;
}

int fx_compat_argument_length(fx_op_instance op, const FxPb__OpArgument *argument) {
    if (argument->number_attr) {
        const int64_t length = value_of(op, argument->number_attr, FX_TF_INT)->i;
        if (length < 0 || length > INT32_MAX)
            fx_raise(fx_reject("the attribute '%s' of %s is %lld, which is no length of a list", argument->number_attr,
                               op.definition->name, (long long)length));
        return (int)length;
    }
    if (!argument->type_list_attr)
        return 1;
    const FxPb__List *types = value_of(op, argument->type_list_attr, FX_TF_LIST_OF | FX_TF_TYPE)->list;
    return types ? (int)types->n_type : 0;
}

static bool is_placeholder(fx_op_instance op, const char *name) {
    const FxPb__Value *value = fx_tf_find_value(op.attributes, name);
    return value && value->placeholder;
}

TF_DataType fx_compat_argument_type(fx_op_instance op, const FxPb__OpArgument *argument, int index) {
    int32_t type = argument->type;
    if (argument->type_list_attr && !argument->number_attr)
        type = value_of(op, argument->type_list_attr, FX_TF_LIST_OF | FX_TF_TYPE)->list->type[index];
    else if (argument->type_attr && !is_placeholder(op, argument->type_attr))
        type = value_of(op, argument->type_attr, FX_TF_TYPE)->type;
    return (TF_DataType)(type % FX_PB_REFERENCE_DTYPES);
}

static int length_among(fx_op_instance op, size_t count, FxPb__OpArgument *const *arguments, const char *side,
                        const char *name) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(arguments[i]->name, name))
            return fx_compat_argument_length(op, arguments[i]);
    fx_raise(fx_reject("%s has no %s '%s'", op.definition->name, side, name));
}

int fx_compat_input_length(fx_op_instance op, const char *name) {
    return length_among(op, op.definition->n_input_arg, op.definition->input_arg, "input", name);
}

int fx_compat_output_length(fx_op_instance op, const char *name) {
    return length_among(op, op.definition->n_output_arg, op.definition->output_arg, "output", name);
}
