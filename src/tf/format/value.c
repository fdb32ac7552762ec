#include "tf/format/value.h"

#include <stdio.h>
#include <string.h>

/* `present` has an entry for each kind from FX_TF_STRING on. */
static fx_tf_kind only_kind(const bool *present, size_t count) {
    fx_tf_kind kind = FX_TF_NO_VALUE;
    for (size_t i = 0; i < count; i++)
        if (present[i])
            kind = kind ? FX_TF_MIXED : (fx_tf_kind)(FX_TF_STRING + i);
    return kind;
}

static fx_tf_kind kind_of(const FxPb__Value *value) {
    const bool fields[] = {value->has_s, value->has_i,  value->has_f, value->has_b,      value->has_type,
                           value->shape, value->tensor, value->func,  value->placeholder};
    const fx_tf_kind single = only_kind(fields, FX_COUNT(fields));
    const FxPb__List *list = value->list;
    if (!list || single)
        return list ? FX_TF_MIXED : single;
    const bool items[] = {list->n_s,    list->n_i,     list->n_f,      list->n_b,
                          list->n_type, list->n_shape, list->n_tensor, list->n_func};
    return FX_TF_LIST_OF | only_kind(items, FX_COUNT(items));
}

typedef char kind_name[sizeof "list(several kinds)"];

/* As TensorFlow spells it: "int", "list(type)". */
static const char *name_of(fx_tf_kind kind, kind_name room) {
    static const char *const names[] = {"empty", "string", "int",  "float",       "bool",         "type",
                                        "shape", "tensor", "func", "placeholder", "several kinds"};
    snprintf(room, sizeof(kind_name), kind & FX_TF_LIST_OF ? "list(%s)" : "%s", names[kind & ~FX_TF_LIST_OF]);
    return room;
}

bool fx_tf_is_kind(const FxPb__Value *value, fx_tf_kind kind) {
    const fx_tf_kind own = kind_of(value);
    return own == kind || ((kind & FX_TF_LIST_OF) && (own == FX_TF_LIST_OF || own == FX_TF_NO_VALUE));
}

void fx_tf_expect_kind(const char *name, const FxPb__Value *value, fx_tf_kind kind) {
    if (fx_tf_is_kind(value, kind))
        return;
    if (value->placeholder)
        fx_raise(fx_fail(FX_INVALID_MODEL, "its attribute '%s' stands for '%s', which no caller gives", name,
                         value->placeholder));
    fx_raise(fx_fail(FX_INVALID_MODEL, "its attribute '%s' must be %s, not %s", name, name_of(kind, (kind_name){0}),
                     name_of(kind_of(value), (kind_name){0})));
}

const FxPb__Value *fx_tf_find_value(fx_tf_attributes attributes, const char *name) {
    static const FxPb__Value no_value = FX_PB__VALUE__INIT;
    for (size_t i = attributes.count; i--;)
        if (!strcmp(attributes.items[i]->key, name))
            return attributes.items[i]->value ? attributes.items[i]->value : &no_value;
    return NULL;
}

fx_tf_attributes fx_tf_attributes_of(fx_arena *arena, const FxPb__FunctionName *function) {
    FxPb__Attribute **items = FX_NEW(arena, FxPb__Attribute *, function->n_attr);
    for (size_t i = 0; i < function->n_attr; i++)
        if (!(items[i] =
                  fx_pb_parse(arena, &fx_pb__attribute__descriptor, function->attr[i].data, function->attr[i].len)))
            fx_raise(
                fx_because(FX_DAMAGED_FILE,
                           fx_fail(FX_INVALID_MODEL, "an attribute that it gives to '%s' is corrupt", function->name)));
    return (fx_tf_attributes){function->n_attr, items};
}
