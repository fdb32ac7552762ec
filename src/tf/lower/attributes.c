#include <ctype.h>
#include <stdlib.h>

#include "ops/state.h"
#include "tf/lower/node.h"

static fx_builder *builder_of(const fx_tf_node *n) {
    return n->lowering->builder;
}

/* strtod would follow the host program's locale. */
static float parse_real(const char *text) {
    bool negative = *text == '-';
    double value = 0, scale = 1;
    for (bool fraction = false; text += *text == '-', isdigit((unsigned char)*text) || *text == '.'; text++) {
        value = *text == '.' ? value : 10 * value + (*text - '0');
        scale *= fraction ? 10 : 1;
        fraction |= *text == '.';
    }
    return (float)((negative ? -value : value) / scale);
}

static int32_t dtype_number(const char *name, size_t length) {
    for (fx_dtype dtype = FX_BOOL; dtype <= FX_RESOURCE; dtype++)
        if (strlen(fx_dtype_name(dtype)) == length && !strncmp(fx_dtype_name(dtype), name, length))
            return fx_pb_dtype_number(dtype);
    return 0;
}

static const FxPb__Value *parse_default(fx_arena *arena, const char *text) {
    FxPb__Value *value = fx_pb_new(arena, &fx_pb__value__descriptor);
    if (*text == '\'') {
        value->has_s = true;
        value->s = (ProtobufCBinaryData){strcspn(text + 1, "'"), (uint8_t *)text + 1};
    } else if (*text == '[') {
        value->list = fx_pb_new(arena, &fx_pb__list__descriptor);
        value->list->i = FX_NEW(arena, int64_t, strcspn(text, "]"));
        for (char *at = (char *)text; at[0] != ']' && at[1] != ']';)
            value->list->i[value->list->n_i++] = strtoll(at + 1, &at, 10);
    } else if (*text == '?' || *text == '(') {
        value->shape = fx_pb_new_shape(arena, *text == '?' ? FX_UNKNOWN_RANK : 0, NULL);
    } else if (*text > '9') {
        value->type = dtype_number(text, strcspn(text, " "));
        value->has_type = value->type != 0;
        value->has_b = !value->has_type;
        value->b = value->has_b && *text == 't';
    } else if ((value->has_f = memchr(text, '.', strcspn(text, " ")) != NULL)) {
        value->f = parse_real(text);
    } else {
        value->has_i = true;
        value->i = strtoll(text, NULL, 10);
    }
    return value;
}

static const char *find_default(const fx_tf_op *row, const char *name) {
    size_t length = strlen(name);
    for (const char *at = row->defaults; at && (at = strstr(at, name)); at += length)
        if ((at == row->defaults || at[-1] == ' ') && at[length] == '=')
            return at + length + 1;
    return NULL;
}

bool fx_tf_has(const fx_tf_node *n, const char *name) {
    return fx_tf_find_attribute(n->def, name) || find_default(n->op, name);
}

bool fx_tf_has_default(const fx_tf_node *n, const char *name) {
    return find_default(n->op, name);
}

const FxPb__Value *fx_tf_default(fx_arena *arena, const fx_tf_op *row, const char *name) {
    const char *text = find_default(row, name);
    return text ? parse_default(arena, text) : NULL;
}

const FxPb__Value *fx_tf_attribute(const fx_tf_node *n, const char *name) {
    const FxPb__Value *value = fx_tf_find_attribute(n->def, name);
    if (!value && !(value = fx_tf_default(builder_of(n)->arena, n->op, name)))
        fx_build_fail(builder_of(n), FX_INVALID_MODEL, "it lacks the attribute '%s'", name);
    return value;
}

const FxPb__Value *fx_tf_value(const fx_tf_node *n, const char *name, fx_tf_kind kind) {
    const FxPb__Value *value = fx_tf_attribute(n, name);
    fx_tf_expect_kind(builder_of(n)->arena, name, value, kind);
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
    return fx_pb_known_dtype(builder_of(n)->arena, fx_tf_value(n, name, FX_TF_TYPE)->type);
}

fx_shape fx_tf_shape(const fx_tf_node *n, const char *name) {
    return fx_pb_shape(builder_of(n)->arena, fx_tf_value(n, name, FX_TF_SHAPE)->shape);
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
