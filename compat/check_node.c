/* Holding a node's attributes and inputs against its op's definition. */
#include "op_definition.h"

static bool is_reference(int32_t type) {
    return type > FX_PB_REFERENCE_DTYPES;
}

static void check_dtype(const FxPb__OpAttribute *declared, int32_t type) {
    if (!type || is_reference(type) || !protobuf_c_enum_descriptor_get_value(&fx_pb__data_type__descriptor, type))
        fx_raise(
            fx_reject("its attribute '%s' is %d, which is not the number of a tensor's dtype", declared->name, type));
    const FxPb__List *allowed = declared->allowed_values ? declared->allowed_values->list : NULL;
    for (size_t i = 0; allowed && i < allowed->n_type; i++)
        if (allowed->type[i] == type)
            return;
    if (!allowed)
        return;
    fx_text names = fx_text_into(&(fx_brief){0});
    for (size_t i = 0; i < allowed->n_type; i++)
        fx_text_add_item(&names, fx_pb_dtype_name(allowed->type[i]));
    fx_raise(fx_reject("its attribute '%s' is %s, which is not in the list of allowed values: %s", declared->name,
                       fx_pb_dtype_name(type), fx_text_string(&names)));
}

static void check_text(const FxPb__OpAttribute *declared, ProtobufCBinaryData text) {
    const FxPb__List *allowed = declared->allowed_values ? declared->allowed_values->list : NULL;
    for (size_t i = 0; allowed && i < allowed->n_s; i++)
        if (allowed->s[i].len == text.len && (!text.len || !memcmp(allowed->s[i].data, text.data, text.len)))
            return;
    if (!allowed)
        return;
    fx_text names = fx_text_into(&(fx_brief){0});
    for (size_t i = 0; i < allowed->n_s; i++)
        fx_text_add(&names, "%s'%.*s'", i ? ", " : "", (int)allowed->s[i].len,
                    allowed->s[i].len ? (const char *)allowed->s[i].data : "");
    fx_raise(fx_reject("its attribute '%s' is '%.*s', which is not in the list of allowed values: %s", declared->name,
                       (int)text.len, text.len ? (const char *)text.data : "", fx_text_string(&names)));
}

static size_t length_of(const FxPb__List *list) {
    return list->n_s + list->n_i + list->n_f + list->n_b + list->n_type + list->n_shape + list->n_tensor + list->n_func;
}

static void check_value(const FxPb__OpAttribute *declared, const FxPb__Value *value) {
    static const FxPb__List empty;
    fx_tf_expect_kind(declared->name, value, (fx_tf_kind)declared->kind);
    const FxPb__List *list = value->list ? value->list : &empty;
    const bool is_list = declared->kind & FX_TF_LIST_OF;
    const int64_t measure = is_list ? (int64_t)length_of(list) : value->i;
    if (declared->is_bounded && measure < declared->minimum)
        fx_raise(fx_reject("%s attribute '%s' is %lld, and must be at least %lld",
                           is_list ? "the length of its" : "its", declared->name, (long long)measure,
                           (long long)declared->minimum));
    if (value->has_type)
        check_dtype(declared, value->type);
    for (size_t i = 0; i < list->n_type; i++)
        check_dtype(declared, list->type[i]);
    if (value->has_s)
        check_text(declared, value->s);
    for (size_t i = 0; i < list->n_s; i++)
        check_text(declared, list->s[i]);
}

/* As in TensorFlow, an attribute that the op does not declare is ignored, since it may be a newer release's. */
void fx_compat_check_attributes(fx_op_instance op) {
    for (size_t i = 0; i < op.definition->n_attr; i++) {
        const FxPb__OpAttribute *declared = op.definition->attr[i];
        const FxPb__Value *value = fx_tf_find_value(op.attributes, declared->name);
        if (!value && !declared->default_value)
            fx_raise(fx_reject("it lacks the attribute '%s'", declared->name));
        if (value && !value->placeholder)
            check_value(declared, value);
    }
}

static void check_input(fx_op_instance op, const FxPb__OpArgument *declared, int index, TF_DataType given) {
    const TF_DataType wanted = fx_compat_argument_type(op, declared, index);
    if (op.variants_are_tensors && (int)wanted == FX_PB__DATA_TYPE__DT_VARIANT)
        return;
    if (given && given % FX_PB_REFERENCE_DTYPES != wanted)
        fx_raise(fx_reject("its input '%s' must be %s, not %s", declared->name, fx_pb_dtype_name((int32_t)wanted),
                           fx_pb_dtype_name((int32_t)given)));
    if (given && declared->is_ref && !is_reference((int32_t)given))
        fx_raise(fx_reject("its input '%s' must be a reference, such as a VariableV2 gives", declared->name));
}

void fx_compat_check_inputs(fx_op_instance op, int count, const TF_DataType *types) {
    int64_t wanted = 0;
    for (size_t i = 0; i < op.definition->n_input_arg; i++)
        wanted += fx_compat_argument_length(op, op.definition->input_arg[i]);
    if (wanted != count)
        fx_raise(fx_reject("it takes %lld inputs, not %d", (long long)wanted, count));
    for (size_t i = 0; i < op.definition->n_input_arg; i++)
        for (int k = 0, length = fx_compat_argument_length(op, op.definition->input_arg[i]); k < length; k++)
            check_input(op, op.definition->input_arg[i], k, *types++);
}

fx_status fx_compat_about(const FxPb__Node *node, fx_status failure) {
    if (!failure || fx_status_code(failure) == FX_OUT_OF_MEMORY)
        return failure;
    failure = fx_with_code(FX_INVALID_ARGUMENT, failure);
    return *node->name ? fx_in_context(failure, "%s '%s'", node->op, node->name)
                       : fx_in_context(failure, "%s", node->op);
}
