/* Each example is unpacked into scratch memory, and what is wanted of it is added to growing columns. */
#include <inttypes.h>

#include "cpu/ops/strings.h"
#include "example.pb-c.h"
#include "ops/decode/primitives.h"

enum { USUAL_SCRATCH = 16 * 1024, SCRATCH_GRAIN = 16 };

typedef struct {
    const FxExample__Entry *found; /* in the current example */
    int64_t item_count;
} progress;

typedef struct {
    fx_call *call;
    progress *columns;
    fx_spool *outputs;
    fx_arena overflow; /* for what the scratch cannot hold */
    bool exhausted;
    size_t used;
    _Alignas(SCRATCH_GRAIN) char scratch[USUAL_SCRATCH];
} parser;

static void *allocate(void *context, size_t size) {
    parser *p = context;
    if (size < USUAL_SCRATCH - p->used) {
        void *memory = p->scratch + p->used;
        p->used += (size_t)fx_round_up((int64_t)size, SCRATCH_GRAIN);
        return memory;
    }
    void *memory = fx_arena_try(&p->overflow, size);
    p->exhausted |= !memory;
    return memory;
}

static void keep(void *context, void *memory) {}

static void *unpack(parser *p, const ProtobufCMessageDescriptor *type, ProtobufCBinaryData bytes) {
    ProtobufCAllocator allocator = {allocate, keep, p};
    return bytes.len > INT32_MAX ? NULL : protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);
}

static fx_status malformed(const parser *p) {
    return p->exhausted ? fx_out_of_memory() : fx_reject("it is not a well-formed message");
}

static void add_count(parser *p, int output, int64_t count) {
    if (output >= 0)
        fx_spool_add(&p->outputs[output], &count, sizeof count);
}

static fx_status add_strings(parser *p, fx_spool *out, const FxExample__Strings *list) {
    fx_string *added = (fx_string *)fx_spool_extend(out, list->n_value * sizeof *added);
    if (!added)
        return fx_out_of_memory();
    for (size_t i = 0; i < list->n_value; i++)
        added[i] = (fx_string){(const char *)list->value[i].data, list->value[i].len};
    return list->n_value ? fx_keep_strings(p->call, added, (int64_t)list->n_value) : FX_OK;
}

/* *count stays as it is for a feature of no kind, which is as good as absent. */
static fx_status add_values(parser *p, const fx_column *wanted, ProtobufCBinaryData bytes, int64_t *count) {
    static const fx_dtype dtypes[] = {FX_UNKNOWN_DTYPE, FX_STRING, FX_FLOAT32, FX_INT64};
    const FxExample__Feature *feature = unpack(p, &fx_example__feature__descriptor, bytes);
    if (!feature)
        return malformed(p);
    const fx_dtype dtype = dtypes[feature->kind_case];
    fx_spool *out = &p->outputs[wanted->items];
    const size_t before = out->size;
    if (!dtype)
        return FX_OK;
    if (dtype != wanted->feature->dtype)
        return fx_reject("it is %s, where %s is expected", fx_dtype_name(dtype), fx_dtype_name(wanted->feature->dtype));
    if (dtype == FX_STRING)
        FX_TRY(add_strings(p, out, feature->bytes_list));
    else if (dtype == FX_FLOAT32)
        fx_spool_add(out, feature->float_list->value, feature->float_list->n_value * sizeof(float));
    else
        fx_spool_add(out, feature->int64_list->value, feature->int64_list->n_value * sizeof(int64_t));
    *count = (int64_t)((out->size - before) / fx_dtype_sizes[dtype]);
    return out->failed ? fx_out_of_memory() : FX_OK;
}

static fx_status add_feature(parser *p, const fx_column *wanted, ProtobufCBinaryData bytes, progress *done) {
    const fx_feature *feature = wanted->feature;
    int64_t count = -1;
    if (bytes.len)
        FX_TRY(add_values(p, wanted, bytes, &count));
    if (count < 0 && wanted->fallback) {
        const fx_tensor *fallback = p->call->inputs[wanted->fallback];
        if (!fallback->count)
            return fx_reject("it is missing, and has no default");
        fx_spool_add(&p->outputs[wanted->items], fallback->data, fx_tensor_bytes(fallback));
        count = fallback->count;
    }
    count = fx_max(count, 0);
    const int64_t items = feature->single ? 1 : count / fx_max(wanted->item_size, 1);
    if (items * wanted->item_size != count)
        return fx_reject("it has %" PRId64 " values, which do not make %s of %s", count,
                         feature->single ? "one item" : "whole items", FX_SHAPE(&feature->item));
    done->item_count += items;
    add_count(p, wanted->lengths, items);
    return FX_OK;
}

static fx_status add_column(parser *p, const fx_column *wanted, const FxExample__Entry *entry, progress *done) {
    const ProtobufCBinaryData bytes = entry ? entry->value : (ProtobufCBinaryData){0};
    if (!wanted->feature->is_list)
        return add_feature(p, wanted, bytes, done);
    if (!entry && wanted->feature->required)
        return fx_reject("it is missing, and is not taken as empty");
    const FxExample__FeatureList *list = unpack(p, &fx_example__feature_list__descriptor, bytes);
    if (!list)
        return malformed(p);
    for (size_t step = 0; step < list->n_feature; step++) {
        fx_status status = add_feature(p, wanted, list->feature[step], done);
        if (status)
            return fx_in_context(status, "step %zu", step);
    }
    add_count(p, wanted->steps, (int64_t)list->n_feature);
    return FX_OK;
}

/* Of entries with one key, the last counts. */
static void find_entries(parser *p, bool lists, size_t count, FxExample__Entries *const *parts) {
    const fx_schema *all = fx_schema_of(p->call);
    for (size_t part = 0; part < count; part++)
        for (size_t i = 0; i < parts[part]->n_entry; i++) {
            const FxExample__Entry *entry = parts[part]->entry[i];
            const fx_column *wanted =
                fx_table_get(&all->keys[lists], entry->key.len ? (const char *)entry->key.data : "", entry->key.len);
            if (wanted)
                p->columns[wanted - all->columns].found = entry;
        }
}

static fx_status add_example(parser *p, fx_string bytes) {
    const fx_schema *all = fx_schema_of(p->call);
    const FxExample__Record *record =
        unpack(p, &fx_example__record__descriptor, (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data});
    if (!record)
        return malformed(p);
    for (int i = 0; i < all->count; i++)
        p->columns[i].found = NULL;
    find_entries(p, false, record->n_context, record->context);
    find_entries(p, true, record->n_feature_lists, record->feature_lists);
    for (int i = 0; i < all->count; i++) {
        const fx_column *wanted = &all->columns[i];
        fx_status status = add_column(p, wanted, p->columns[wanted->namesake - all->columns].found, &p->columns[i]);
        if (status)
            return fx_in_context(status, "the feature '%.*s'", FX_EXCERPT(wanted->feature->key));
    }
    return FX_OK;
}

static fx_status parse_all(parser *p) {
    fx_call *call = p->call;
    for (int64_t row = 0; row < call->inputs[0]->count; row++) {
        FX_TRY(fx_poll_string(call, row));
        p->used = 0;
        fx_status status = add_example(p, fx_input_string(call, 0, row));
        fx_arena_clear(&p->overflow);
        if (status)
            return fx_in_context(status, "example %" PRId64, row);
    }
    for (int i = 0; i < call->output_count; i++)
        FX_TRY(fx_output_spool(call, i, &p->outputs[i]));
    for (int i = 0; i < fx_schema_of(call)->count; i++) {
        const fx_column *wanted = &fx_schema_of(call)->columns[i];
        fx_shape shape = fx_items_shape(wanted, p->columns[i].item_count);
        FX_TRY(fx_tensor_set_shape(call->outputs[wanted->items], &shape));
    }
    return FX_OK;
}

static fx_status parse_run(fx_call *call) {
    const size_t columns = (size_t)fx_schema_of(call)->count * sizeof(progress);
    const size_t outputs = (size_t)call->output_count * sizeof(fx_spool);
    fx_buffer *memory = fx_buffer_new(&call->runtime->pool, sizeof(parser) + columns + outputs);
    if (!memory)
        return fx_out_of_memory();
    parser *p = memset(memory->data, 0, offsetof(parser, scratch));
    p->call = call;
    p->columns = memset(p + 1, 0, columns + outputs);
    p->outputs = (fx_spool *)(p->columns + fx_schema_of(call)->count);
    fx_status status = parse_all(p);
    for (int i = 0; i < call->output_count; i++)
        fx_spool_free(&p->outputs[i]);
    fx_buffer_release(memory, &call->runtime->pool);
    return status;
}

const fx_kernel fx_cpu_example_kernels[] = {{&fx_op_parse_examples, parse_run}, {0}};
