#include "graph/weights.h"

#include "base/watch.h"
#include "graph/backend.h"
#include "graph/infer.h"

/* Computing a weight recurses through those that it is derived from. */
enum { DEEPEST = 64 };

/* The steps of a block of rows then share the L2 cache. */
enum { BLOCK_ELEMENTS = 1 << 14 };

struct fx_weight {
    fx_tensor held; /* its data is NULL while the store does not have the elements */
    fx_tensor mirror;
    int depth;   /* 0 unless it is derived */
    int readers; /* that the fetch in progress has yet to serve */
    bool given_back;
    fx_weight *form; /* a derived weight from which it can be had again */

    /* Of a derived weight. */
    const fx_op *op;
    const void *attributes;
    const fx_backend *host;
    bool is_computable;        /* as a trial has shown */
    const fx_weight *original; /* that it is the form of */
};

bool fx_is_weight_dtype(fx_dtype dtype) {
    return fx_is_float(dtype) || dtype == FX_INT8 || dtype == FX_UINT8;
}

bool fx_is_weight_like(fx_dtype dtype, const fx_shape *shape) {
    int long_axes = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        long_axes += shape->dims[axis] > 1;
    return fx_is_weight_dtype(dtype) && long_axes > 1 && fx_shape_count(shape) > FX_SMALL_CONSTANT;
}

static fx_weight *new_weight(fx_weight_store *store) {
    fx_weight *weight = FX_NEW(store->arena, fx_weight, 1);
    fx_arena_own_tensor(store->arena, &weight->held);
    fx_arena_own_tensor(store->arena, &weight->mirror);
    FX_PUSH(store->arena, store->all, weight);
    return weight;
}

fx_tensor *fx_weight_mirror(fx_weight *weight) {
    return &weight->mirror;
}

fx_weight *fx_weight_adopt(fx_weight_store *store, fx_tensor *tensor) {
    fx_weight *weight = new_weight(store);
    weight->held = *tensor;
    tensor->buffer = tensor->data = NULL;
    return weight;
}

/* ---- Deriving ---- */

typedef FX_VECTOR(char) byte_vector;

static void add_bytes(fx_arena *arena, byte_vector *key, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        FX_PUSH(arena, *key, ((const char *)bytes)[i]);
}

static void add_type(fx_arena *arena, byte_vector *key, const fx_value *value) {
    add_bytes(arena, key, (int[]){value->dtype, value->shape.rank}, 2 * sizeof(int));
    add_bytes(arena, key, value->shape.dims, (size_t)value->shape.rank * sizeof(fx_dim));
}

/* It starts with the attributes, and so serves as the store's copy of them. */
static byte_vector key_of(fx_arena *arena, const fx_node *node) {
    byte_vector key = {0};
    add_bytes(arena, &key, node->attributes, node->op->attribute_size);
    add_bytes(arena, &key, &node->op, sizeof(const fx_op *));
    for (int i = 0; i < node->input_count; i++) {
        const fx_value *input = node->inputs[i];
        add_type(arena, &key, input);
        add_bytes(arena, &key, &input->weight, sizeof(fx_weight *));
        if (!input->weight)
            add_bytes(arena, &key, input->constant->data, fx_tensor_bytes(input->constant));
    }
    for (int i = 0; i < node->output_count; i++)
        add_type(arena, &key, node->outputs[i]);
    return key;
}

static bool can_compute(const fx_builder *b, fx_value *value);

bool fx_derive_weights(fx_builder *b, fx_node *node) {
    if ((node->op->flags & FX_VIEW) && node->inputs[0]->weight) {
        node->outputs[0]->weight = node->inputs[0]->weight;
        node->checks = false;
        return true;
    }
    int depth = 1;
    for (int i = 0; i < node->input_count; i++) {
        const fx_value *input = node->inputs[i];
        if (input->weight)
            depth = (int)fx_max(depth, input->weight->depth + 1);
        else if (input->dtype == FX_STRING || fx_tensor_bytes(input->constant) > FX_MAX_FOLDED_BYTES)
            return false;
    }
    for (int i = 0; i < node->output_count; i++)
        if (!fx_shape_is_fixed(&node->outputs[i]->shape) || node->outputs[i]->dtype == FX_STRING)
            return false;
    if (depth > DEEPEST || !node->output_count)
        return false;
    fx_weight_store *store = b->graph->weights;
    const byte_vector key = key_of(b->arena, node);
    fx_weight **derived = fx_table_get(&store->known, key.items, (size_t)key.count);
    if (!derived) {
        const char *kept = fx_arena_copy(store->arena, key.items, (size_t)key.count);
        derived = FX_NEW(store->arena, fx_weight *, node->output_count);
        for (int i = 0; i < node->output_count; i++)
            *(derived[i] = new_weight(store)) =
                (fx_weight){.depth = depth, .op = node->op, .attributes = kept, .host = b->host};
        fx_table_put(store->arena, &store->known, kept, (size_t)key.count, derived);
    }
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->weight = derived[i];
    /* Passes take a known value to be there on every path, so a failure must be found before them. */
    const bool never_fails = node->op->never_fails && node->op->never_fails(node);
    const bool is_known =
        never_fails || derived[0]->is_computable || (derived[0]->is_computable = can_compute(b, node->outputs[0]));
    for (int i = 0; !is_known && i < node->output_count; i++)
        node->outputs[i]->weight = NULL;
    node->checks &= !is_known;
    return is_known;
}

static bool is_held_as_form(const fx_weight *weight) {
    return weight->form && weight->form->held.data;
}

bool fx_weight_has_form(const fx_value *plain, const fx_op *op, const void *attributes) {
    const fx_weight *form = plain->weight && is_held_as_form(plain->weight) ? plain->weight->form : NULL;
    return form && form->op == op && fx_shape_same(&form->held.shape, &plain->shape) &&
           !memcmp(form->attributes, attributes, op->attribute_size);
}

const void *fx_weight_form(const fx_value *plain, const fx_op **op) {
    const fx_weight *form = is_held_as_form(plain->weight) ? plain->weight->form : NULL;
    *op = form ? form->op : NULL;
    return form ? form->attributes : NULL;
}

bool fx_weight_is_rounded(const fx_weight *weight) {
    return is_held_as_form(weight) && fx_find_kernel(weight->form->host, weight->form->op)->rounds;
}

/* ---- Computing ---- */

/* A weight's elements as a tensor of some type, with no reference of its own. */
static fx_tensor borrow(const fx_weight *weight, fx_dtype dtype, const fx_shape *shape) {
    return (fx_tensor){.data = weight->held.data,
                       .buffer = weight->held.buffer,
                       .count = fx_shape_count(shape),
                       .dtype = dtype,
                       .shape = *shape};
}

static void undo_form(fx_weight *weight, fx_arena *scratch) {
    if (weight->held.data)
        return;
    if (!is_held_as_form(weight))
        fx_raise(fx_reject("a variable has changed since its graph was built"));
    fx_weight *form = weight->form;
    fx_tensor plain = {.dtype = form->held.dtype};
    fx_runtime runtime = {.pool.bypass = true, .threads = 1};
    fx_call call = {.attributes = form->attributes,
                    .inputs = (fx_tensor *[]){&form->held},
                    .outputs = (fx_tensor *[]){&plain},
                    .input_count = 1,
                    .output_count = 1,
                    .op = form->op,
                    .runtime = &runtime};
    fx_call_bind(&call, form->host, scratch);
    fx_status status = fx_call_prepare(&call);
    if (status || (status = call.kernel->undo(&call))) {
        fx_tensor_release(&plain, NULL);
        fx_raise(status);
    }
    weight->held = plain;
}

fx_value *fx_weight_value(fx_builder *b, fx_weight *weight, fx_dtype dtype, const fx_shape *shape) {
    if (!b->graph->weights || !fx_is_weight_like(dtype, shape)) {
        undo_form(weight, b->arena);
        const fx_tensor tensor = borrow(weight, dtype, shape);
        return fx_constant(b, &tensor);
    }
    fx_node *node = fx_table_get(&b->known, &weight, sizeof(fx_weight *));
    if (node && node->outputs[0]->dtype == dtype && fx_shape_same(&node->outputs[0]->shape, shape))
        return node->outputs[0];
    fx_region *current = b->region;
    b->region = &b->graph->root;
    fx_value *value = fx_add_node(b, &fx_op_constant, 1, 0, NULL)->outputs[0];
    b->region = current;
    value->dtype = dtype;
    value->shape = *shape;
    value->weight = weight;
    fx_table_put(b->arena, &b->known, &value->weight, sizeof(fx_weight *), value->node);
    return value;
}

void fx_weight_give_back(fx_weight_store *store, fx_weight *weight, fx_tensor *tensor) {
    undo_form(weight, store->arena);
    fx_tensor_view(tensor, &weight->held, 0);
    weight->given_back = true;
}

/* The value whose node computes a weight, and not only reshapes it. */
static const fx_value *before_views(const fx_value *value) {
    while (value->node->op->flags & FX_VIEW && value->node->inputs[0]->weight == value->weight)
        value = value->node->inputs[0];
    return value;
}

static bool must_compute(const fx_weight *weight) {
    return weight->depth && !weight->held.data && !is_held_as_form(weight);
}

static void count_reader(const fx_value *value) {
    if (!value->weight || value->weight->readers++ || !must_compute(value->weight))
        return;
    const fx_node *node = before_views(value)->node;
    for (int i = 0; i < node->input_count; i++)
        count_reader(node->inputs[i]);
}

static bool is_dispensable(const fx_weight *weight) {
    const bool is_only_copy = weight->original && !weight->original->depth;
    return !is_only_copy && (weight->depth || is_held_as_form(weight));
}

typedef struct {
    fx_graph *graph;
    const fx_backend *host;
    fx_arena scratch, block;
    fx_value *const *values;
    int count;
} fetching;

/* A kernel that can be undone is never stopped, since it may be halfway through the only copy. */
static fx_status rearrange(const fetching *work, fx_call *call, fx_weight *original, fx_weight *form) {
    const fx_weight_store *store = work->graph->weights;
    if (original->readers == 1 && !is_held_as_form(original)) {
        if (original->held.buffer && !fx_buffer_is_unique(original->held.buffer) && store->drop_programs)
            store->drop_programs(store->programs);
        call->dying = 1;
    }
    FX_TRY(fx_call_prepare(call));
    FX_TRY(fx_call_run(call));
    if (!is_held_as_form(original)) {
        original->form = form;
        form->original = original;
    }
    return FX_OK;
}

static uint32_t row_inputs(const fx_node *node) {
    return node->op->row_inputs ? node->op->row_inputs(node) : 0;
}

static bool is_read_by_rows(const fx_node *node, int input) {
    return input < 32 && (row_inputs(node) & FX_INPUT(input));
}

/* Such an input is never whole: it is computed a block of rows at a time, for the node's same rows. */
static bool is_streamed(const fx_node *node, int input) {
    const fx_value *value = node->inputs[input];
    return is_read_by_rows(node, input) && value->weight && value->weight->readers == 1 &&
           must_compute(value->weight) && row_inputs(value->node);
}

static void hold(fetching *work, const fx_value *value);

/* Returns whether any is streamed instead. */
static bool hold_inputs(fetching *work, const fx_node *node) {
    bool streams = false;
    for (int i = 0; i < node->input_count; i++) {
        if (is_streamed(node, i)) {
            hold_inputs(work, node->inputs[i]->node);
            streams = true;
        } else if (node->inputs[i]->weight) {
            hold(work, node->inputs[i]);
        }
    }
    return streams;
}

static void release_inputs(const fx_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        fx_weight *weight = node->inputs[i]->weight;
        if (is_streamed(node, i))
            release_inputs(node->inputs[i]->node);
        if (weight && !--weight->readers && is_dispensable(weight))
            fx_tensor_release(&weight->held, NULL);
    }
}

/* The node's outputs, which belong to the arena: `rows` rows of them from `first` on, or with 0 rows all. */
static fx_tensor **run_node(const fetching *work, fx_arena *arena, const fx_node *node, int64_t first, int64_t rows) {
    fx_runtime runtime = {.pool.bypass = true, .threads = 1};
    fx_call call = {.attributes = node->attributes,
                    .inputs = FX_NEW(arena, fx_tensor *, node->input_count),
                    .outputs = FX_NEW(arena, fx_tensor *, node->output_count),
                    .input_count = node->input_count,
                    .output_count = node->output_count,
                    .op = node->op,
                    .runtime = &runtime};
    fx_call_bind(&call, work->host, arena);
    for (int i = 0; i < node->input_count; i++) {
        const fx_value *value = node->inputs[i];
        if (is_streamed(node, i)) {
            call.inputs[i] = run_node(work, arena, value->node, first, rows)[0];
            continue;
        }
        fx_tensor *input = call.inputs[i] = FX_NEW(arena, fx_tensor, 1);
        *input = value->weight ? borrow(value->weight, value->dtype, &value->shape) : *value->constant;
        if (rows && is_read_by_rows(node, i)) {
            const int64_t width = input->count / input->shape.dims[0];
            input->data = (char *)input->data + (size_t)(first * width) * fx_element_size(input);
            input->count = (input->shape.dims[0] = rows) * width;
        } else if (!rows && i < 32 && value->weight && value->weight->readers == 1 && is_dispensable(value->weight)) {
            call.dying |= FX_INPUT(i);
        }
    }
    for (int i = 0; i < node->output_count; i++) {
        fx_arena_own_tensor(arena, call.outputs[i] = FX_NEW(arena, fx_tensor, 1));
        call.outputs[i]->dtype = node->outputs[i]->dtype;
    }
    fx_check(fx_watch_poll());
    fx_check(call.kernel->undo ? rearrange(work, &call, node->inputs[0]->weight, node->outputs[0]->weight)
                               : fx_call_once(work->graph, &call));
    return call.outputs;
}

/* Into `whole`, unless that is NULL. */
static void run_blocks(fetching *work, const fx_node *node, char *whole) {
    const fx_shape *shape = &node->outputs[0]->shape;
    const int64_t height = shape->dims[0], rows = fx_max(1, BLOCK_ELEMENTS / (fx_shape_count(shape) / height));
    for (int64_t first = 0; first < height; first += rows) {
        const fx_tensor *block = run_node(work, &work->block, node, first, fx_min(rows, height - first))[0];
        if (whole)
            whole = mempcpy(whole, block->data, fx_tensor_bytes(block));
        fx_arena_clear(&work->block);
    }
}

static fx_tensor **run_in_blocks(fetching *work, const fx_node *node) {
    fx_tensor *whole = FX_NEW(&work->scratch, fx_tensor, 1);
    fx_arena_own_tensor(&work->scratch, whole);
    fx_check(fx_tensor_create(whole, node->outputs[0]->dtype, &node->outputs[0]->shape, FX_NO_RECYCLING));
    run_blocks(work, node, whole->data);
    return fx_arena_copy(&work->scratch, &whole, sizeof(fx_tensor *));
}

static fx_tensor own_copy(const fx_tensor *borrowed) {
    fx_tensor copy;
    fx_check(fx_tensor_copy(&copy, borrowed, FX_NO_RECYCLING));
    return copy;
}

static void compute(fetching *work, const fx_node *node) {
    fx_tensor **outputs =
        hold_inputs(work, node) ? run_in_blocks(work, node) : run_node(work, &work->scratch, node, 0, 0);
    for (int i = 0; i < node->output_count; i++) {
        fx_weight *weight = node->outputs[i]->weight;
        if (!weight->held.data && outputs[i]->buffer)
            fx_tensor_share(&weight->held, outputs[i]);
        else if (!weight->held.data) /* it is a view of what this graph holds */
            weight->held = own_copy(outputs[i]);
        fx_tensor_release(outputs[i], NULL);
    }
    release_inputs(node);
}

static void hold(fetching *work, const fx_value *value) {
    if (must_compute(value->weight))
        compute(work, before_views(value)->node);
    undo_form(value->weight, &work->scratch);
}

static void fetch(void *context) {
    fetching *work = context;
    for (int i = 0; i < work->count; i++)
        count_reader(work->values[i]);
    for (int i = 0; i < work->count; i++) {
        fx_value *value = work->values[i];
        if (!value->weight || value->constant)
            continue;
        hold(work, value);
        fx_tensor *tensor = FX_NEW(&work->graph->arena, fx_tensor, 1);
        fx_arena_own_tensor(&work->graph->arena, tensor);
        *tensor = borrow(value->weight, value->dtype, &value->shape);
        fx_buffer_retain(tensor->buffer);
        value->constant = tensor;
    }
}

/* Computes one value and keeps nothing. */
static void try_out(void *context) {
    fetching *work = context;
    const fx_value *value = work->values[0];
    count_reader(value);
    if (must_compute(value->weight) && row_inputs(value->node)) {
        hold_inputs(work, value->node);
        run_blocks(work, value->node, NULL);
    } else {
        hold(work, value);
    }
}

static fx_status run_and_sweep(void (*body)(void *), fetching work) {
    const fx_weight_store *store = work.graph->weights;
    fx_status status = fx_guard(body, &work);
    fx_arena_clear(&work.block);
    fx_arena_clear(&work.scratch);
    for (int i = 0; i < store->all.count; i++) {
        fx_weight *weight = store->all.items[i];
        weight->readers = 0;
        if (is_dispensable(weight) && fx_buffer_is_unique(weight->held.buffer))
            fx_tensor_release(&weight->held, NULL);
    }
    return status;
}

static bool can_compute(const fx_builder *b, fx_value *value) {
    fx_status status = run_and_sweep(try_out, (fetching){b->graph, b->host, .values = &value, .count = 1});
    if (fx_is_fatal(status))
        fx_raise(status);
    const bool can = !status;
    fx_status_free(status);
    return can;
}

void fx_fetch_weights(fx_graph *graph, const fx_backend *host, int count, fx_value *const *values) {
    fx_check(run_and_sweep(fetch, (fetching){graph, host, .values = values, .count = count}));
}

void fx_forget_given_back(fx_weight_store *store) {
    for (int i = 0; i < store->all.count; i++) {
        fx_weight *weight = store->all.items[i];
        if (weight->given_back || (weight->original && weight->original->given_back))
            fx_tensor_release(&weight->held, NULL);
    }
}
