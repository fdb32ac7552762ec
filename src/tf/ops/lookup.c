/* Hash tables. The older ops, whose handles are references to strings, are lowered just as the newer are. */
#include "ops/lookup.h"

#include <inttypes.h>

#include "tf/ops/text.h"

enum { OF_TENSORS = 8, ANONYMOUS = 16 };

/* A table that is not shared belongs to its node. */
static const char *table_name(fx_builder *b, const fx_tf_node *n) {
    if (n->op->variant & ANONYMOUS)
        return fx_tf_call_path(n);
    const char *shared = fx_tf_text(n, "shared_name"), *container = fx_tf_text(n, "container");
    bool own = !*shared && !fx_tf_bool(n, "use_node_name_sharing");
    const char *name = *shared ? shared : own ? b->origin->name : n->def->name;
    return fx_arena_format(b->arena, "%s%s%s%s", container, *container ? "/" : "", own ? "_" : "", name);
}

static void check_row(fx_builder *b, const fx_lookup_column *column, int64_t least, const char *what) {
    const fx_shape *shape = &column->shape;
    if (!fx_shape_is_fixed(shape) || shape->rank > 1 || fx_shape_count(shape) < least ||
        fx_shape_count(shape) > FX_MAX_AXIS)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "a %s must be a scalar or a vector, not %s", what, FX_SHAPE(shape));
}

static void describe_buckets(fx_builder *b, const fx_tf_node *n, fx_lookup *model) {
    model->buckets = fx_tf_int(n, "initial_num_buckets");
    model->greatest_load = fx_tf_float(n, "max_load_factor");
    if (model->buckets < 4 || (model->buckets & (model->buckets - 1)))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "%" PRId64 " buckets are not a power of two from 4 up", model->buckets);
    if (!(model->greatest_load > 0 && model->greatest_load < 1))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the load factor %g is not between 0 and 1", model->greatest_load);
    model->keys.shape = fx_known(b, n->in[0], "empty key")->shape;
    for (int i = 0; i < n->input_count; i++) {
        fx_expect_dtype(b, n->in[i], model->keys.dtype);
        if (!fx_shape_same(&fx_known(b, n->in[i], "deleted key")->shape, &model->keys.shape))
            fx_build_fail(b, FX_INVALID_ARGUMENT, "the empty key is %s, but the deleted key is %s",
                          FX_SHAPE(&model->keys.shape), FX_SHAPE(&n->in[i]->shape));
    }
    const fx_tensor *empty = n->in[0]->constant;
    const fx_lookup_column keys = {.dtype = empty->dtype, .width = empty->count, .bytes = fx_tensor_bytes(empty)};
    if (empty->count && fx_lookup_same(&keys, empty->data, n->in[1]->constant->data))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the empty key and the deleted key are equal");
}

static fx_lookup *new_table(fx_builder *b, const fx_tf_node *n, fx_arena *arena, fx_lookup *model) {
    if (model->keys.dtype != FX_STRING && !fx_is_index(model->keys.dtype))
        fx_refuse_dtype(b, model->keys.dtype);
    if (!fx_is_dense(model->values.dtype))
        fx_refuse_dtype(b, model->values.dtype);
    if (n->op->variant & OF_TENSORS)
        model->values.shape = fx_tf_shape(n, "value_shape");
    if (model->kind == FX_LOOKUP_BUCKETED)
        describe_buckets(b, n, model);
    check_row(b, &model->keys, 1, "key");
    check_row(b, &model->values, 0, "value");
    model->name = fx_arena_format(arena, "%s", model->name);
    fx_lookup *made = fx_lookup_new(arena, model);
    for (int i = 0; model->kind == FX_LOOKUP_BUCKETED && i < 2; i++) {
        fx_arena_own_tensor(arena, &made->reserved[i]);
        fx_check(fx_tensor_copy(&made->reserved[i], n->in[i]->constant, NULL));
    }
    return made;
}

static fx_value *table(fx_builder *b, fx_tf_node *n) {
    fx_lookup model = {table_name(b, n),
                       n->op->variant & ~(OF_TENSORS | ANONYMOUS),
                       {fx_tf_dtype(n, "key_dtype")},
                       {fx_tf_dtype(n, "value_dtype")}};
    fx_lookup *found = fx_table_named(&n->lowering->session->state.tables, model.name);
    if (found && (found->keys.dtype != model.keys.dtype || found->values.dtype != model.values.dtype))
        fx_build_fail(b, FX_INVALID_MODEL, "the table '%s' is already one from %s to %s", found->name,
                      fx_dtype_name(found->keys.dtype), fx_dtype_name(found->values.dtype));
    if (found)
        return op_table(b, found);
    /* TensorFlow makes an anonymous table each time that its node runs. One that is part of a model is made once, as
     * the model is set up. */
    if ((n->op->variant & ANONYMOUS) && !n->lowering->setting_up && !n->lowering->handles_last) {
        found = new_table(b, n, b->arena, &model);
        fx_make_table_temporary(b, found);
        return op_table(b, found);
    }
    fx_arena *arena = n->lowering->session->arena;
    found = new_table(b, n, arena, &model);
    fx_table_name(arena, &n->lowering->session->state.tables, found->name, found);
    FX_PUSH(arena, n->lowering->session->state.all_tables, found);
    return op_table(b, found);
}

fx_lookup *fx_tf_table_to_read(fx_builder *b, const fx_tf_node *n, int input) {
    fx_lookup *found = fx_table_of(b, n->in[input]);
    const char *reason = fx_tf_why_unset(n->lowering, found, found->name);
    if (reason && !(found->kind == FX_LOOKUP_FIXED && found->ready))
        fx_build_fail(b, FX_UNSUPPORTED, "%s", reason);
    return found;
}

static fx_value *find(fx_builder *b, fx_tf_node *n) {
    return op_table_find(b, fx_tf_table_to_read(b, n, 0), n->in[1], n->in[2]);
}

static fx_value *size(fx_builder *b, fx_tf_node *n) {
    return op_table_size(b, fx_tf_table_to_read(b, n, 0));
}

static fx_value *export(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, 2, op_table_export(b, fx_tf_table_to_read(b, n, 0)));
}

static fx_value *change(fx_builder *b, fx_tf_node *n) {
    op_table_change(b, fx_table_of(b, n->in[0]), n->op->variant, n->in[1], n->input_count > 2 ? n->in[2] : NULL);
    return NULL;
}

static fx_lookup *fixed_table(fx_builder *b, const fx_tf_node *n) {
    fx_lookup *found = fx_table_of(b, n->in[0]);
    if (found->kind != FX_LOOKUP_FIXED)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the table '%s' is mutable, and takes no initialiser", found->name);
    return found;
}

static fx_value *initialise(fx_builder *b, fx_tf_node *n) {
    op_table_change(b, fixed_table(b, n), FX_TABLE_IMPORT, op_ensure_rank(b, n->in[1], 1), n->in[2]);
    return NULL;
}

static fx_value *initialise_from_file(fx_builder *b, fx_tf_node *n) {
    fx_lookup *found = fixed_table(b, n);
    ProtobufCBinaryData delimiter = fx_tf_value(n, "delimiter", FX_TF_STRING)->s;
    if (delimiter.len != 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the delimiter has %zu bytes, and must have one", delimiter.len);
    fx_vocabulary vocabulary = {n->lowering->session->folder,
                                {fx_tf_int(n, "key_index"), fx_tf_int(n, "value_index")},
                                fx_tf_int(n, "vocab_size"),
                                delimiter.data[0],
                                fx_tf_int(n, "offset")};
    fx_value **read =
        op_read_vocabulary(b, n->in[1], &vocabulary, (fx_dtype[]){found->keys.dtype, found->values.dtype});
    op_table_change(b, found, FX_TABLE_FILL, read[0], read[1]);
    return NULL;
}

static fx_tf_defaults names = {
    STRING("container", ""), STRING("shared_name", ""), BOOL("use_node_name_sharing", false), {0}};
static fx_tf_defaults file_defaults = {INT("vocab_size", -1), STRING("delimiter", "\t"), INT("offset", 0), {0}};
static fx_tf_defaults tensor_defaults = {STRING("container", ""),
                                         STRING("shared_name", ""),
                                         BOOL("use_node_name_sharing", false),
                                         SHAPE("value_shape", 0),
                                         {0}};
static fx_tf_defaults dense_defaults = {STRING("container", ""),
                                        STRING("shared_name", ""),
                                        BOOL("use_node_name_sharing", false),
                                        SHAPE("value_shape", 0),
                                        INT("initial_num_buckets", 131072),
                                        FLOAT("max_load_factor", 0.8),
                                        {0}};
static fx_tf_ports entry_ports = {{"keys"}, {"values"}, {0}};

const fx_tf_op fx_tf_lookup_ops[] = {
    {"AnonymousHashTable", table, 0, FX_LOOKUP_FIXED | ANONYMOUS, .port = "table_handle"},
    {"AnonymousMutableDenseHashTable", table, 2, FX_LOOKUP_BUCKETED | OF_TENSORS | ANONYMOUS,
     .defaults = dense_defaults, .port = "table_handle"},
    {"AnonymousMutableHashTable", table, 0, FX_LOOKUP_MUTABLE | ANONYMOUS, .port = "table_handle"},
    {"AnonymousMutableHashTableOfTensors", table, 0, FX_LOOKUP_MUTABLE | OF_TENSORS | ANONYMOUS,
     .defaults = tensor_defaults, .port = "table_handle"},
    {"HashTable", table, 0, FX_LOOKUP_FIXED, .defaults = names, .port = "table_handle"},
    {"HashTableV2", table, 0, FX_LOOKUP_FIXED, .defaults = names, .port = "table_handle"},
    {"InitializeTable", initialise, 3, .flags = FX_TF_NO_OUTPUTS},
    {"InitializeTableFromTextFile", initialise_from_file, 2, .defaults = file_defaults, .flags = FX_TF_NO_OUTPUTS},
    {"InitializeTableFromTextFileV2", initialise_from_file, 2, .defaults = file_defaults, .flags = FX_TF_ONLY_EFFECT},
    {"InitializeTableV2", initialise, 3, .flags = FX_TF_ONLY_EFFECT},
    {"LookupTableExport", export, 1, .ports = entry_ports},
    {"LookupTableExportV2", export, 1, .ports = entry_ports},
    {"LookupTableFind", find, 3, .port = "values"},
    {"LookupTableFindV2", find, 3, .port = "values"},
    {"LookupTableImport", change, 3, FX_TABLE_IMPORT, .flags = FX_TF_NO_OUTPUTS},
    {"LookupTableImportV2", change, 3, FX_TABLE_IMPORT, .flags = FX_TF_ONLY_EFFECT},
    {"LookupTableInsert", change, 3, FX_TABLE_INSERT, .flags = FX_TF_NO_OUTPUTS},
    {"LookupTableInsertV2", change, 3, FX_TABLE_INSERT, .flags = FX_TF_ONLY_EFFECT},
    {"LookupTableRemoveV2", change, 2, FX_TABLE_REMOVE, .flags = FX_TF_ONLY_EFFECT},
    {"LookupTableSize", size, 1, .port = "size"},
    {"LookupTableSizeV2", size, 1, .port = "size"},
    {"MutableDenseHashTableV2", table, 2, FX_LOOKUP_BUCKETED | OF_TENSORS, .defaults = dense_defaults,
     .port = "table_handle"},
    {"MutableHashTable", table, 0, FX_LOOKUP_MUTABLE, .defaults = names, .port = "table_handle"},
    {"MutableHashTableOfTensors", table, 0, FX_LOOKUP_MUTABLE | OF_TENSORS, .defaults = tensor_defaults,
     .port = "table_handle"},
    {"MutableHashTableOfTensorsV2", table, 0, FX_LOOKUP_MUTABLE | OF_TENSORS, .defaults = tensor_defaults,
     .port = "table_handle"},
    {"MutableHashTableV2", table, 0, FX_LOOKUP_MUTABLE, .defaults = names, .port = "table_handle"},
    {0},
};
