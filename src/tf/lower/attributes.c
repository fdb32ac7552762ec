#include "ops/state/primitives.h"
#include "tf/lower/node.h"

static fx_builder *builder_of(const fx_tf_node *n) {
    return n->lowering->builder;
}

static const struct fx_tf_default *find_default(const fx_tf_op *row, const char *name) {
    for (const struct fx_tf_default *usual = row->defaults; usual && usual->kind; usual++)
        if (!strcmp(usual->name, name))
            return usual;
    return NULL;
}

bool fx_tf_has(const fx_tf_node *n, const char *name) {
    return fx_tf_find_attribute(n->def, name) || find_default(n->op, name);
}

bool fx_tf_has_default(const fx_tf_node *n, const char *name) {
    return find_default(n->op, name);
}

const FxPb__Value *fx_tf_default(fx_arena *arena, const fx_tf_op *row, const char *name) {
    const struct fx_tf_default *usual = find_default(row, name);
    if (!usual)
        return NULL;
    FxPb__Value *value = fx_pb_new(arena, &fx_pb__value__descriptor);
    if ((value->has_s = usual->kind == FX_TF_STRING)) {
        value->s = (ProtobufCBinaryData){strnlen(usual->text, sizeof usual->text), (uint8_t *)usual->text};
    } else if ((value->has_i = usual->kind == FX_TF_INT)) {
        value->i = usual->integer;
    } else if ((value->has_f = usual->kind == FX_TF_FLOAT)) {
        value->f = usual->real;
    } else if ((value->has_b = usual->kind == FX_TF_BOOL)) {
        value->b = usual->integer;
    } else if ((value->has_type = usual->kind == FX_TF_TYPE)) {
        value->type = fx_pb_dtype_number((fx_dtype)usual->integer);
    } else if (usual->kind == FX_TF_SHAPE) {
        value->shape = fx_pb_new_shape(arena, usual->integer, NULL);
    } else {
        value->list = fx_pb_new(arena, &fx_pb__list__descriptor);
        value->list->i = FX_NEW(arena, int64_t, usual->count);
        value->list->n_i = usual->count;
        for (int i = 0; i < usual->count; i++)
            value->list->i[i] = usual->integers[i];
    }
    return value;
}

const FxPb__Value *fx_tf_attribute(const fx_tf_node *n, const char *name) {
    const FxPb__Value *value = fx_tf_find_attribute(n->def, name);
    if (!value && !(value = fx_tf_default(builder_of(n)->arena, n->op, name)))
        fx_build_fail(builder_of(n), FX_INVALID_MODEL, "it lacks the attribute '%s'", name);
    return value;
}

const FxPb__Value *fx_tf_value(const fx_tf_node *n, const char *name, fx_tf_kind kind) {
    const FxPb__Value *value = fx_tf_attribute(n, name);
    fx_tf_expect_kind(name, value, kind);
    return value;
}

int64_t fx_tf_int(const fx_tf_node *n, const char *name) {
    return fx_tf_value(n, name, FX_TF_INT)->i;
}

int fx_tf_axis_count(const fx_tf_node *n, const char *name) {
    const int64_t count = fx_tf_int(n, name);
    if (count < -FX_MAX_RANK || count > FX_MAX_RANK)
        fx_build_fail(n->lowering->builder, FX_UNSUPPORTED, "its %s, %lld, is past the limit of %d axes", name,
                      (long long)count, FX_MAX_RANK);
    return (int)count;
}

float fx_tf_float(const fx_tf_node *n, const char *name) {
    return fx_tf_value(n, name, FX_TF_FLOAT)->f;
}

bool fx_tf_bool(const fx_tf_node *n, const char *name) {
    return fx_tf_value(n, name, FX_TF_BOOL)->b;
}

fx_dtype fx_tf_dtype(const fx_tf_node *n, const char *name) {
    return fx_pb_known_dtype(fx_tf_value(n, name, FX_TF_TYPE)->type);
}

fx_shape fx_tf_shape(const fx_tf_node *n, const char *name) {
    return fx_pb_shape(fx_tf_value(n, name, FX_TF_SHAPE)->shape);
}

const char *fx_tf_text(const fx_tf_node *n, const char *name) {
    ProtobufCBinaryData bytes = fx_tf_value(n, name, FX_TF_STRING)->s;
    if (bytes.len && memchr(bytes.data, 0, bytes.len))
        fx_build_fail(builder_of(n), FX_UNSUPPORTED, "its attribute '%s' holds a NUL, which is not supported", name);
    return fx_arena_string(builder_of(n)->arena, bytes.data, bytes.len);
}

const FxPb__List *fx_tf_list(const fx_tf_node *n, const char *name, fx_tf_kind items) {
    static const FxPb__List empty;
    const FxPb__List *list = fx_tf_value(n, name, FX_TF_LIST_OF | items)->list;
    return list ? list : &empty;
}

int fx_tf_choice(const fx_tf_node *n, const char *name, const char *words) {
    const char *text = fx_tf_text(n, name);
    for (int index = 0; *words; index++) {
        size_t length = strcspn(words, " ");
        if (strlen(text) == length && !strncmp(text, words, length))
            return index;
        words += length + (words[length] == ' ');
    }
    fx_build_fail(builder_of(n), FX_UNSUPPORTED, "the %s '%s' is not supported", name, text);
}

/* Handles, lists and optionals are not of TensorFlow's dtypes here, so nothing is held against a node that has one. */
static bool any_could_be(fx_dtype dtype, int count, fx_value *const *values) {
    for (int i = 0; i < count; i++)
        if (values[i]->dtype == dtype || !fx_is_dense(values[i]->dtype) || values[i]->unreachable ||
            values[i]->node->op == &fx_op_fault)
            return true;
    return false;
}

void fx_tf_check_type(const fx_tf_node *n) {
    const FxPb__Value *declared = fx_tf_find_attribute(n->def, "T");
    if (!declared || !n->input_count || fx_tf_is_kind(declared, FX_TF_LIST_OF | FX_TF_TYPE))
        return;
    const fx_dtype dtype = fx_tf_dtype(n, "T");
    if (fx_is_dense(dtype) && !any_could_be(dtype, n->input_count, n->in) &&
        !any_could_be(dtype, n->outputs.count, n->outputs.items))
        fx_build_fail(builder_of(n), FX_INVALID_MODEL,
                      "its attribute 'T' is %s, but none of its tensors is of that dtype", fx_dtype_name(dtype));
}
