#include "cpu/ops/narrow.h"

#include "base/threads.h"
#include "cpu/kernel/copy.h"
#include "cpu/ops/projections.h"
#include "ops/map/primitives.h"

/* ---- Packing and gathering ---- */

const fx_op fx_op_pack_narrow = {.name = "pack_narrow",
                                 .attribute_size = sizeof(fx_narrow_matrix),
                                 .shape = fx_shape_as_input,
                                 .never_fails = fx_for_any_node};
const fx_op fx_op_round_narrow = {.name = "round_narrow",
                                  .attribute_size = sizeof(fx_narrow_matrix),
                                  .shape = fx_shape_as_input,
                                  .never_fails = fx_for_any_node};

static fx_status pack(fx_call *call) {
    fx_tensor *out = call->outputs[0];
    if (!(out->buffer = fx_buffer_new(&call->runtime->pool, fx_narrow_bytes(call->attributes))))
        return fx_out_of_memory();
    out->data = out->buffer->data;
    const bool consumes = fx_owns_input(call, 0) && !call->inputs[0]->buffer->finalize;
    fx_narrow_pack(out->data, call->inputs[0]->data, call->attributes, consumes);
    return FX_OK;
}

static fx_status unpack(fx_call *call) {
    FX_TRY(fx_allocate_output(call, 0));
    fx_narrow_unpack(call->outputs[0]->data, call->inputs[0]->data, call->attributes);
    return FX_OK;
}

static fx_status gather_shape(fx_call *call) {
    const fx_narrow_matrix *table = call->attributes;
    fx_shape shape = *fx_input_shape(call, 1);
    fx_shape_append(&shape, fx_narrow_line_bytes(table) / fx_dtype_sizes[table->stored]);
    return fx_set_output(call, 0, &shape);
}

/* Like the products, it goes by the name of what it stands for, which is what a profile shows. */
const fx_op fx_op_gather_narrow = {.name = "gather", .attribute_size = sizeof(fx_narrow_matrix), .shape = gather_shape};

static void gather_lines(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    for (int64_t i = begin; i < end; i++)
        fx_narrow_unpack_line((char *)call->outputs[0]->data + i * fx_narrow_line_bytes(call->attributes),
                              call->inputs[0]->data, call->attributes, fx_tensor_integer(call->inputs[1], i));
}

static fx_status gather(fx_call *call) {
    const fx_narrow_matrix *table = call->attributes;
    FX_TRY(fx_check_indices(call->inputs[1], "indices", 0, table->n));
    /* In a panel, each word lies in a cache line of its own. */
    fx_parallel_ranges(call->runtime->threads, call->inputs[1]->count, table->k * (table->width > 1 ? 16 : 8),
                       gather_lines, call);
    return FX_OK;
}

/* ---- Products ---- */

/* Returns how many there are. */
static int list_epilogue_shapes(const fx_call *call, const fx_shape *product, const fx_shape **shapes) {
    const fx_narrow_matmul *narrow = call->attributes;
    shapes[0] = product;
    for (int i = 1; i < narrow->epilogue->input_count; i++)
        shapes[i] = fx_input_shape(call, narrow->first_operand + i - 1);
    return narrow->epilogue->input_count;
}

static fx_status matmul_shape(fx_call *call) {
    const fx_narrow_matmul *narrow = call->attributes;
    fx_shape product;
    FX_TRY(fx_require_min_rank(call, 0, 2, "the first operand"));
    FX_TRY(fx_matmul_shape(call, &narrow->matmul, fx_input_shape(call, 0), narrow->unpacked, &product));
    if (!narrow->epilogue)
        return fx_set_output(call, 0, &product);
    const fx_shape *shapes[FX_MAP_INPUTS];
    list_epilogue_shapes(call, &product, shapes);
    FX_TRY(fx_expression_shape(call, narrow->epilogue, shapes));
    /* Fusion proved this, but the run's safety must not rest on a proof. */
    if (!call->node && !fx_shape_same(&product, &call->outputs[0]->shape))
        return fx_reject("what follows its result of %s would make that larger", FX_SHAPE(&product));
    return FX_OK;
}

const fx_op fx_op_narrow_product = {
    .name = "narrow_matmul", .attribute_size = sizeof(fx_narrow_matmul), .shape = matmul_shape};
const fx_op fx_op_narrow_projections = {
    .name = "narrow_matmul", .attribute_size = sizeof(fx_projections), .shape = fx_projections_shape};

/* Of an epilogue. */
typedef struct {
    fx_map_layout layout;
    fx_map_program program;
    fx_instruction code[FX_MAP_LENGTH];
} product_state;

/* A single product is its own only member. */
static fx_call member_of(const fx_call *call, int member, fx_tensor **inputs) {
    fx_call own = call->op == &fx_op_narrow_product ? *call : fx_projection_call(call, member, inputs);
    own.state = (product_state *)call->state + member;
    return own;
}

static fx_status prepare(fx_call *call) {
    for (int i = 0; i < call->output_count; i++) {
        fx_tensor *inputs[FX_PROJECTION_INPUTS];
        const fx_call member = member_of(call, i, inputs);
        const fx_expression *epilogue = ((const fx_narrow_matmul *)member.attributes)->epilogue;
        if (!epilogue)
            continue;
        product_state *state = member.state;
        const fx_shape *shapes[FX_MAP_INPUTS], *result = &member.outputs[0]->shape;
        fx_map_bind(&state->program, state->code, epilogue);
        fx_map_plan(&state->layout, result, list_epilogue_shapes(&member, result, shapes), shapes);
    }
    return FX_OK;
}

static const float *floats_at(const fx_call *call, int input) {
    return input ? call->inputs[input]->data : NULL;
}

static fx_narrow_product describe(const fx_call *call, fx_map_job *epilogue) {
    const fx_narrow_matmul *narrow = call->attributes;
    const product_state *state = call->state;
    const void *packed = call->inputs[1]->data;
    epilogue->program = &state->program;
    epilogue->layout = &state->layout;
    epilogue->inputs[0] = epilogue->out = call->outputs[0]->data;
    for (int i = narrow->first_operand; i < call->input_count; i++)
        epilogue->inputs[1 + i - narrow->first_operand] = call->inputs[i]->data;
    return (fx_narrow_product){.matrix = &narrow->matrix,
                               .packed = packed,
                               .scales = narrow->scales ? floats_at(call, narrow->scales)
                                                        : fx_narrow_scales(&narrow->matrix, packed),
                               .offsets = floats_at(call, narrow->offsets),
                               .group = narrow->group,
                               .rounding = narrow->rounding,
                               .biases = floats_at(call, narrow->biases),
                               .c = epilogue->out,
                               .epilogue = narrow->epilogue ? epilogue : NULL};
}

/* The members of one step share a method, or else each run takes those that do. */
static fx_status multiply(fx_call *call) {
    fx_narrow_product items[FX_MOST_PROJECTIONS];
    fx_map_job epilogues[FX_MOST_PROJECTIONS];
    fx_narrow_products products = {.dtype = call->inputs[0]->dtype, .a = call->inputs[0]->data, .items = items};
    for (int i = 0; i < call->output_count; i++) {
        fx_tensor *inputs[FX_PROJECTION_INPUTS];
        const fx_call member = member_of(call, i, inputs);
        const fx_narrow_matmul *narrow = member.attributes;
        if (i && narrow->method != products.method) {
            FX_TRY(fx_narrow_multiply(&products, call->runtime->threads, &call->runtime->pool));
            products.items = items + i;
            products.count = 0;
        }
        items[i] = describe(&member, &epilogues[i]);
        products.method = narrow->method;
        products.m = call->inputs[0]->count / narrow->matrix.k;
        products.count++;
    }
    return fx_narrow_multiply(&products, call->runtime->threads, &call->runtime->pool);
}

const fx_kernel fx_cpu_narrow_kernels[] = {
    {.op = &fx_op_pack_narrow, .run = pack, .undo = unpack, .allocates = true},
    {.op = &fx_op_round_narrow, .run = pack, .undo = unpack, .rounds = true, .allocates = true},
    {.op = &fx_op_gather_narrow, .run = gather},
    {.op = &fx_op_narrow_product, .run = multiply, .prepare = prepare, .state_size = sizeof(product_state)},
    {.op = &fx_op_narrow_projections,
     .run = multiply,
     .prepare = prepare,
     .state_size = FX_MOST_PROJECTIONS * sizeof(product_state)},
    {0},
};
