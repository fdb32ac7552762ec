/* The ParseExample family. Its ops differ only in where their keys come from, and in what their attributes are called.
 */
#include "ops/example.h"

#include "ops/ragged.h"
#include "tensor/strings.h"
#include "tf/ops/text.h"

/* Features come in groups, in the order of the outputs: these kinds of the context, and then of the lists. */
enum { SPARSE, DENSE, RAGGED, KINDS, GROUPS = 2 * KINDS };

typedef enum { KEYS_IN_ATTRIBUTES, KEYS_IN_SCALARS, KEYS_IN_VECTORS } key_source;

typedef struct {
    bool sequence;
    key_source keys;
    int first_key;             /* the input that the keys start at, followed by the defaults */
    int least_rank, most_rank; /* of the serialised examples */
} version;

static const version versions[] = {
    {false, KEYS_IN_SCALARS, 2, 1, 1},   {false, KEYS_IN_VECTORS, 2, 0, 1}, {false, KEYS_IN_ATTRIBUTES, 1, 0, 0},
    {true, KEYS_IN_ATTRIBUTES, 2, 0, 1}, {true, KEYS_IN_VECTORS, 2, 0, 1},  {true, KEYS_IN_SCALARS, 2, 0, 0},
};

typedef struct {
    fx_builder *b;
    fx_tf_node *n;
    const version *version;
    int next_input;
    bool batched;
    int starts[GROUPS + 1];
    FX_VECTOR(fx_feature) features;
} request;

/* The attribute of a group that has this name in ParseExample. */
static const char *attribute_of(const request *r, int group, const char *name) {
    if (r->version->sequence && group == DENSE && !strcmp(name, "dense_types"))
        return "Tcontext_dense";
    if (!r->version->sequence)
        return strcmp(name, "dense_types") != 0 ? name : "Tdense";
    return fx_arena_format(r->b->arena, "%s_%s", group < KINDS ? "context" : "feature_list", name);
}

static const FxPb__List *list_of(const request *r, int group, const char *name, fx_tf_kind items) {
    return fx_tf_list(r->n, attribute_of(r, group, name), items);
}

static void expect_count(const request *r, size_t count, size_t wanted, const char *what) {
    if (count != wanted)
        fx_build_fail(r->b, FX_INVALID_ARGUMENT, "it has %zu %s for %zu features", count, what, wanted);
}

static fx_value *next_input(request *r) {
    if (r->next_input >= r->n->input_count)
        fx_build_fail(r->b, FX_INVALID_MODEL, "its %d inputs are too few for its features", r->n->input_count);
    return r->n->in[r->next_input++];
}

static const fx_tensor *known_keys(const request *r, const fx_value *keys) {
    fx_expect_dtype(r->b, keys, FX_STRING);
    return fx_known(r->b, keys, "keys");
}

static fx_string string_of(ProtobufCBinaryData bytes) {
    return (fx_string){(const char *)bytes.data, bytes.len};
}

static const fx_string *read_keys(request *r, int group, size_t count) {
    fx_string *keys = FX_NEW(r->b->arena, fx_string, count);
    if (r->version->keys == KEYS_IN_VECTORS) {
        const fx_tensor *all = known_keys(r, next_input(r));
        expect_count(r, (size_t)all->count, count, "keys");
        return all->data;
    }
    if (r->version->keys == KEYS_IN_ATTRIBUTES) {
        const FxPb__List *all = list_of(r, group, group % KINDS == SPARSE ? "sparse_keys" : "dense_keys", FX_TF_STRING);
        expect_count(r, all->n_s, count, "keys");
        for (size_t i = 0; i < count; i++)
            keys[i] = string_of(all->s[i]);
        return keys;
    }
    for (size_t i = 0; i < count; i++) {
        const fx_tensor *one = known_keys(r, next_input(r));
        expect_count(r, (size_t)one->count, 1, "keys");
        keys[i] = *(const fx_string *)one->data;
    }
    return keys;
}

/* An example's dense feature may leave its first size open, and is then padded. */
static void shape_feature(const request *r, fx_feature *feature, const FxPb__Shape *declared) {
    fx_shape shape = fx_pb_shape(declared);
    feature->single = r->version->sequence || shape.rank < 1 || shape.dims[0] != FX_DIM_NONE;
    if (feature->single)
        feature->item = shape;
    else
        fx_shape_extend(&feature->item, &shape, 1, shape.rank);
}

static void read_group(request *r, int group) {
    static const char *const type_lists[] = {"sparse_types", "dense_types", "ragged_value_types"};
    const FxPb__List *types = list_of(r, group, type_lists[group % KINDS], FX_TF_TYPE);
    const FxPb__List *shapes = group % KINDS == DENSE ? list_of(r, group, "dense_shapes", FX_TF_SHAPE) : NULL;
    const fx_string *keys = read_keys(r, group, types->n_type);
    if (shapes)
        expect_count(r, shapes->n_shape, types->n_type, "shapes");
    if (group % KINDS == RAGGED)
        expect_count(r, list_of(r, group, "ragged_split_types", FX_TF_TYPE)->n_type, types->n_type, "dtypes of splits");
    for (size_t i = 0; i < types->n_type; i++) {
        fx_feature feature = {keys[i], fx_pb_known_dtype(types->type[i]), .is_list = group >= KINDS};
        if (shapes)
            shape_feature(r, &feature, shapes->shape[i]);
        FX_PUSH(r->b->arena, r->features, feature);
    }
}

static int group_size(const request *r, int group) {
    return r->starts[group + 1] - r->starts[group];
}

static fx_feature *feature_in(const request *r, int group, int index) {
    return &r->features.items[r->starts[group] + index];
}

/* The dense lists that may be missing are given by a flag for each, or by their keys. */
static void mark_required_lists(request *r) {
    const int count = group_size(r, KINDS + DENSE);
    if (r->version->keys == KEYS_IN_VECTORS) {
        int64_t *optional = FX_NEW(r->b->arena, int64_t, count);
        expect_count(r, (size_t)fx_known_integers(r->b, next_input(r), "optional lists", count, optional),
                     (size_t)count, "flags");
        for (int i = 0; i < count; i++)
            feature_in(r, KINDS + DENSE, i)->required = !optional[i];
        return;
    }
    const FxPb__List *listed =
        r->version->keys == KEYS_IN_ATTRIBUTES ? list_of(r, KINDS, "dense_missing_assumed_empty", FX_TF_STRING) : NULL;
    const fx_tensor *given = listed ? NULL : known_keys(r, r->n->in[1]);
    for (int i = 0; i < count; i++) {
        fx_feature *feature = feature_in(r, KINDS + DENSE, i);
        feature->required = true;
        for (size_t k = 0; k < (listed ? listed->n_s : (size_t)given->count); k++)
            feature->required &=
                !fx_same_string(feature->key, listed ? string_of(listed->s[k]) : ((const fx_string *)given->data)[k]);
    }
}

/* A lone example is parsed as a batch of one. */
static fx_value *without_batch(const request *r, fx_value *x) {
    return r->batched ? x : op_squeeze(r->b, x, fx_one_axis(0));
}

static void give_sparse(const request *r, int group) {
    fx_builder *b = r->b;
    const int count = group_size(r, group), skipped = !r->batched;
    fx_value **parts = FX_NEW(b->arena, fx_value *, 3 * count);
    for (int i = 0; i < count; i++) {
        const fx_feature *feature = feature_in(r, group, i);
        fx_value *rows = op_row_ids(b, feature->lengths), *outer = feature->is_list ? feature->steps : feature->lengths;
        fx_value *indices[3] = {rows}, *sizes[3] = {op_size(b, outer, 0)};
        const int last = 1 + feature->is_list;
        if (feature->is_list) {
            indices[0] = op_gather(b, op_row_ids(b, outer), rows, 0, 0);
            indices[1] = op_gather(b, op_column_ids(b, outer), rows, 0, 0);
            sizes[1] = op_longest(b, outer);
        }
        indices[last] = op_column_ids(b, feature->lengths);
        sizes[last] = op_longest(b, feature->lengths);
        parts[i] = op_stack(b, 1, last + 1 - skipped, indices + skipped);
        parts[count + i] = feature->items;
        parts[count + count + i] = op_stack(b, 0, last + 1 - skipped, sizes + skipped);
    }
    fx_tf_give(r->n, 3 * count, parts);
}

static fx_value *padded(const request *r, fx_value *items, fx_value *lengths, fx_value *fill) {
    fx_builder *b = r->b;
    if (!r->batched)
        return items;
    fx_ragged rows = {1, {op_splits_of_lengths(b, lengths, FX_INT64)}, items};
    return op_ragged_to_dense(b, &rows, op_stack(b, 0, FX_VALUES(op_size(b, lengths, 0), op_longest(b, lengths))),
                              fill);
}

static void give_dense(const request *r, int group, fx_value *const *defaults) {
    fx_builder *b = r->b;
    for (int i = 0; i < group_size(r, group); i++) {
        const fx_feature *feature = feature_in(r, group, i);
        fx_value *dense = feature->is_list ? padded(r, feature->items, feature->steps, fx_scalar(b, feature->dtype, 0))
                          : feature->single
                              ? without_batch(r, feature->items)
                              : padded(r, feature->items, feature->lengths, op_reshape(b, defaults[i], 0, NULL));
        fx_tf_give(r->n, 1, &dense);
    }
    for (int i = 0; group >= KINDS && r->version->most_rank && i < group_size(r, group); i++)
        fx_tf_give(r->n, FX_VALUES(without_batch(r, feature_in(r, group, i)->steps)));
}

static void give_splits(const request *r, int group, bool of_steps) {
    for (int i = 0; i < group_size(r, group); i++) {
        const fx_feature *feature = feature_in(r, group, i);
        fx_dtype dtype = fx_pb_dtype(list_of(r, group, "ragged_split_types", FX_TF_TYPE)->type[i]);
        if (!fx_is_index(dtype))
            fx_refuse_dtype(r->b, dtype);
        fx_tf_give(r->n, FX_VALUES(op_splits_of_lengths(r->b, of_steps ? feature->steps : feature->lengths, dtype)));
    }
}

static void give_ragged(const request *r, int group) {
    for (int i = 0; i < group_size(r, group); i++)
        fx_tf_give(r->n, 1, &feature_in(r, group, i)->items);
    if (group >= KINDS)
        give_splits(r, group, true);
    give_splits(r, group, false);
}

static fx_value *parse(fx_builder *b, fx_tf_node *n) {
    const version *own = &versions[n->op->variant];
    request r = {b, n, own, own->first_key};
    fx_value *examples = n->in[0];
    const bool undecided = own->least_rank != own->most_rank && examples->shape.rank < 0;
    r.batched = own->least_rank == own->most_rank ? own->least_rank : examples->shape.rank != 0;
    examples = op_ensure_rank(b, examples, r.batched);
    for (int group = 0; group < GROUPS; group++) {
        if ((group < KINDS || own->sequence) && (group % KINDS != RAGGED || own->keys == KEYS_IN_VECTORS))
            read_group(&r, group);
        r.starts[group + 1] = r.features.count;
    }
    if (own->sequence)
        mark_required_lists(&r);
    fx_value *const *defaults = n->in + r.next_input;
    for (int i = 0; i < group_size(&r, DENSE); i++) {
        fx_feature *feature = feature_in(&r, DENSE, i);
        fx_value *given = next_input(&r);
        fx_expect_dtype(b, given, feature->dtype);
        feature->fallback = feature->single ? given : NULL;
    }
    op_parse_examples(b, r.batched ? examples : op_expand_dims(b, examples, 0), r.features.count, r.features.items);
    for (int first = 0; first < GROUPS; first += KINDS) {
        give_sparse(&r, first + SPARSE);
        give_dense(&r, first + DENSE, defaults);
        give_ragged(&r, first + RAGGED);
    }
    for (int i = 0; undecided && i < n->outputs.count; i++)
        n->outputs.items[i] = fx_tf_awaiting_rank(b, n->in[0], n->outputs.items[i]->dtype);
    return NULL;
}

/* clang-format off */
#define EXAMPLE(count) \
    {"sparse_indices", count}, {"sparse_values", "sparse_types"}, {"sparse_shapes", count}, {"dense_values", "Tdense"}
#define CONTEXT \
    {"context_sparse_indices", "Ncontext_sparse"}, {"context_sparse_values", "context_sparse_types"}, \
    {"context_sparse_shapes", "Ncontext_sparse"}, {"context_dense_values", "Tcontext_dense"}
#define LISTS \
    {"feature_list_sparse_indices", "Nfeature_list_sparse"}, \
    {"feature_list_sparse_values", "feature_list_sparse_types"}, \
    {"feature_list_sparse_shapes", "Nfeature_list_sparse"}, {"feature_list_dense_values", "feature_list_dense_types"}
#define LENGTHS {"feature_list_dense_lengths", "Nfeature_list_dense"}
/* clang-format on */
#define NO_FEATURES                                                                                                    \
    EMPTY_LIST("context_sparse_types"), EMPTY_LIST("Tcontext_dense"), EMPTY_LIST("context_dense_shapes"),              \
        EMPTY_LIST("feature_list_sparse_types"), EMPTY_LIST("feature_list_dense_types"),                               \
        EMPTY_LIST("feature_list_dense_shapes"), INT("Ncontext_sparse", 0), INT("Nfeature_list_sparse", 0),            \
        INT("Nfeature_list_dense", 0)

static fx_tf_defaults no_features = {NO_FEATURES, {0}};

const fx_tf_op fx_tf_example_ops[] = {
    {"ParseExample", parse, FX_TF_AT_LEAST(2), .ports = PORTS(EXAMPLE("Nsparse")), .ranks = FX_TF_DATA_IS_VECTOR},
    {"ParseExampleV2", parse, FX_TF_AT_LEAST(5), 1,
     .ports = PORTS(EXAMPLE("num_sparse"), {"ragged_values", "ragged_value_types"},
                    {"ragged_row_splits", "ragged_split_types"})},
    {"ParseSingleExample", parse, FX_TF_AT_LEAST(1), 2, .ports = PORTS(EXAMPLE("num_sparse"))},
    {"ParseSequenceExample", parse, FX_TF_AT_LEAST(2), 3, .defaults = no_features,
     .ports = PORTS(CONTEXT, LISTS, LENGTHS)},
    {"ParseSequenceExampleV2", parse, FX_TF_AT_LEAST(9), 4,
     .defaults =
         DEFAULTS(NO_FEATURES, EMPTY_LIST("context_ragged_value_types"), EMPTY_LIST("context_ragged_split_types"),
                  EMPTY_LIST("feature_list_ragged_value_types"), EMPTY_LIST("feature_list_ragged_split_types")),
     .ports = PORTS(CONTEXT, {"context_ragged_values", "context_ragged_value_types"},
                    {"context_ragged_row_splits", "context_ragged_split_types"}, LISTS, LENGTHS,
                    {"feature_list_ragged_values", "feature_list_ragged_value_types"},
                    {"feature_list_ragged_outer_splits", "feature_list_ragged_split_types"},
                    {"feature_list_ragged_inner_splits", "feature_list_ragged_split_types"})},
    {"ParseSingleSequenceExample", parse, FX_TF_AT_LEAST(3), 5, .defaults = no_features,
     .ports = PORTS(CONTEXT, LISTS)},
    {0},
};
