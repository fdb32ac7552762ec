/* Variables, random numbers, assertions and printing. */
#include "ops/state.h"

#include "ops/random.h"
#include "ops/random/primitives.h"
#include "ops/state/primitives.h"
#include "ops/strings/primitives.h"
#include "tf/save/rules.h"

enum { PHILOX = 1 }; /* TensorFlow's number for the algorithm */

/* `key` stands for the variable from then on. */
static fx_wire *new_handle(fx_saver *s, const void *key, fx_variable *variable) {
    fx_body *current = s->body;
    s->body = &s->root;
    fx_wire *handle = named(s, put_as(s, FX_RESOURCE, "VarHandleOp() resource", 0, NULL), variable->name);
    s->body = current;
    with_shape(s, with_dtype(s, handle, "dtype", variable->dtype), "shape", &variable->declared);
    with_text(s, handle, "shared_name", handle->node->name);
    fx_table_put(s->arena, &s->handles, fx_arena_copy(s->arena, (const void *)&key, sizeof key), sizeof key, handle);
    FX_PUSH(s->arena, s->variables, (fx_saved_variable){variable, handle});
    return handle;
}

static fx_wire *known_handle(const fx_saver *s, const void *key) {
    return fx_table_get(&s->handles, (const void *)&key, sizeof key);
}

/* Of the variable that a node's attributes begin with. */
static fx_wire *handle_of(fx_saver *s, const fx_node *n) {
    fx_variable *variable = *(fx_variable *const *)n->attributes;
    if (s->embedded)
        fx_cannot_save(s, "the variable '%s' may change, and TensorFlow's graph cannot share it", variable->name);
    fx_wire *handle = known_handle(s, variable);
    return handle ? handle : new_handle(s, variable, variable);
}

fx_wire *put_read(fx_saver *s, fx_wire *handle, fx_dtype dtype) {
    return put_as(s, dtype, "ReadVariableOp(-) value:dtype", FX_WIRES(handle));
}

fx_wire *put_assignment(fx_saver *s, fx_wire *handle, fx_wire *value) {
    return put_node(s, "AssignVariableOp(- dtype)", 0, NULL, FX_WIRES(handle, value));
}

static fx_wire *read_variable(fx_saver *s, const fx_node *n, fx_wire **in) {
    return in_order(s, put_read(s, handle_of(s, n), n->outputs[0]->dtype));
}

/* TensorFlow has no lock to go with the value. */
static fx_wire *borrow_variable(fx_saver *s, const fx_node *n, fx_wire **in) {
    return fx_bundle(s, FX_WIRES(read_variable(s, n, in), put_int(s, 0)));
}

static fx_wire *write_variable(fx_saver *s, const fx_node *n, fx_wire **in) {
    return in_order(s, put_assignment(s, handle_of(s, n), in[0]));
}

static fx_wire *variable_is_set(fx_saver *s, const fx_node *n, fx_wire **in) {
    return in_order(s, put_for(s, n, "VarIsInitializedOp(-) is_initialized", FX_WIRES(handle_of(s, n))));
}

static fx_wire *random_bits(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_for(s, n, "StatelessRandomUniformFullIntV2(Tshape *) output:dtype",
                   FX_WIRES(in[2], in[0], in[1], put_number(s, FX_INT32, PHILOX)));
}

static fx_wire *read_and_skip(fx_saver *s, fx_wire *handle, fx_wire *samples) {
    return in_order(s, put_as(s, FX_INT64, "RngReadAndSkip(*) value",
                              FX_WIRES(handle, put_number(s, FX_INT32, PHILOX), put_cast(s, samples, FX_UINT64))));
}

static fx_wire *advance_generator(fx_saver *s, const fx_node *n, fx_wire **in) {
    return read_and_skip(s, handle_of(s, n), in[0]);
}

/* A random op of TensorFlow's picks a place for each run. Each such op has a seed of its own. */
static fx_wire *random_place(fx_saver *s, fx_stream *stream) {
    fx_wire *place = put_as(s, FX_INT64, "RandomUniformInt(T Tout Tout) output",
                            FX_WIRES(put_ints(s, 1, (int64_t[]){2}), put_int(s, 0), put_int(s, INT64_MAX)));
    with_int(s, place, "seed", (int64_t)stream->key);
    return put_cast(s, with_int(s, place, "seed2", (int64_t)++stream->low_counter), FX_UINT64);
}

/* A stream becomes a generator's variable, and goes on from where it is. */
static fx_wire *advance_stream(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_stream *stream = *(fx_stream *const *)n->attributes;
    if (s->embedded)
        return random_place(s, stream);
    fx_wire *handle = known_handle(s, stream);
    if (!handle) {
        uint64_t words[] = {stream->low_counter, stream->high_counter, stream->key};
        const fx_tensor place = {words, .count = FX_COUNT(words), .dtype = FX_INT64, .shape = {1, {FX_COUNT(words)}}};
        fx_variable *state = fx_variable_new(s->arena, s->origin->name, FX_INT64, &place.shape);
        fx_check(fx_variable_store(state, &place, NULL));
        handle = new_handle(s, stream, state);
    }
    return put_cast(s, put_slice(s, read_and_skip(s, handle, in[0]), 0, 2), FX_UINT64);
}

static fx_wire *assertion(fx_saver *s, const fx_node *n, fx_wire **in) {
    if (n->input_count == 1)
        return in_order(s, put_assertion(s, in[0], "its condition is false"));
    fx_wire *node = with_dtypes_of(s, put_for(s, n, "Assert(*)", n->input_count, in), "T", n->input_count - 1, in + 1);
    return in_order(s, with_int(s, node, "summarize", *(const int64_t *)n->attributes));
}

static fx_wire *put_summary(fx_saver *s, fx_wire *x, int64_t shown) {
    fx_wire *text = put_as(s, FX_STRING, "StringFormat(*) output", FX_WIRES(x));
    return with_int(s, with_dtypes_of(s, text, "T", 1, &x), "summarize", shown);
}

static fx_wire *summary(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_summary(s, in[0], *(const int64_t *)n->attributes);
}

static fx_wire *put_join(fx_saver *s, int count, fx_wire *const *parts) {
    return count > 0 ? with_int(s, put_as(s, FX_STRING, "StringJoin(*) output", count, parts), "N", count)
                     : put_text(s, "");
}

/* The separator is the last input, and becomes one more part between each two. */
static fx_wire *join(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wires parts = {0};
    for (int i = 0; i < n->input_count - 1; i++) {
        FX_PUSH(s->arena, parts, in[i]);
        FX_PUSH(s->arena, parts, in[n->input_count - 1]);
    }
    return put_join(s, parts.count - 1, parts.items);
}

/* What a scatter that adds strings is made of. */
static fx_wire *join_segments(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_tensor *separator = n->inputs[3]->constant;
    if (!separator || ((const fx_string *)separator->data)->size)
        fx_cannot_save(s, "it puts a separator between the strings");
    return put_for(s, n, "UnsortedSegmentJoin(- Tindices Tnumsegments) output", 3, in);
}

static fx_wire *print(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_printing *how = &((const fx_print_attributes *)n->attributes)->how;
    for (int i = 1; i < n->input_count; i++)
        in[i] = put_summary(s, in[i], how->shown);
    fx_wire *node = put_for(s, n, "PrintV2(-)", FX_WIRES(n->input_count > 1 ? put_join(s, n->input_count, in) : in[0]));
    with_text(s, node, "output_stream", how->to_output ? "stdout" : "stderr");
    return in_order(s, with_text(s, node, "end", how->end));
}

const fx_save_rule fx_save_state_rules[] = {
    {&fx_op_read_variable, read_variable},
    {&fx_op_borrow_variable, borrow_variable},
    {&fx_op_write_variable, write_variable},
    {&fx_op_return_variable, write_variable},
    {&fx_op_variable_is_set, variable_is_set},
    {&fx_op_random_bits, random_bits},
    {&fx_op_advance_generator, advance_generator},
    {&fx_op_advance_stream, advance_stream},
    {&fx_op_assert, assertion},
    {&fx_op_summary, summary},
    {&fx_op_join, join},
    {&fx_op_join_segments, join_segments},
    {&fx_op_print, print},
    {0},
};
