#include "ops/map.h"

#include "cpu/kernel/special.h"

typedef struct {
    fx_map_layout layout;
    fx_map_program program;
} map_plan;

static fx_status cannot_broadcast(const fx_shape *a, const fx_shape *b) {
    return fx_reject("cannot broadcast %s with %s", FX_SHAPE(a), FX_SHAPE(b));
}

static fx_status map_shape(fx_call *call) {
    const fx_shape *shapes[3];
    fx_shape shape = *fx_input_shape(call, 0);
    for (int i = 0; i < call->input_count; i++) {
        shapes[i] = fx_input_shape(call, i);
        if (i && !fx_broadcast_shapes(call, &shape, shapes[i]))
            return i == 1 ? cannot_broadcast(shapes[0], shapes[1])
                          : fx_reject("cannot broadcast %s, %s and %s", FX_SHAPE(shapes[0]), FX_SHAPE(shapes[1]),
                                      FX_SHAPE(shapes[2]));
    }
    FX_TRY(fx_set_output(call, 0, &shape));
    if (call->node)
        return FX_OK;
    map_plan *plan = call->plan;
    fx_map_plan(&plan->layout, &shape, call->input_count, shapes);
    if (!plan->program.code) {
        uint8_t size = (uint8_t)fx_element_size(call->outputs[0]);
        plan->program = (fx_map_program){
            &((const fx_map_attributes *)call->attributes)->instruction, 1, call->input_count, {0}, size, size};
        for (int i = 0; i < call->input_count; i++) {
            plan->program.input_sizes[i] = (uint8_t)fx_element_size(call->inputs[i]);
            plan->program.widest = (uint8_t)fx_max(plan->program.widest, plan->program.input_sizes[i]);
        }
    }
    return FX_OK;
}

/* Goes through the program's shapes one instruction at a time, to fail as the node that is at fault. */
static fx_status blame_instruction(fx_call *call, const fx_fused *fused, const fx_shape *const *shapes) {
    fx_shape registers[FX_MAP_INPUTS + FX_MAP_TEMPORARIES];
    for (int i = 0; i < fused->program.input_count; i++)
        registers[i] = *shapes[i];
    for (int n = 0; n < fused->program.length; n++) {
        const fx_instruction *step = &fused->program.code[n];
        fx_shape shape = registers[step->operands[0]];
        call->blame = fused->origins[n];
        for (int k = 1; k < 3; k++) {
            fx_shape before = shape;
            if (!fx_broadcast_shapes(call, &shape, &registers[step->operands[k]]))
                return cannot_broadcast(&before, &registers[step->operands[k]]);
        }
        registers[step->target] = shape;
    }
    return fx_reject("cannot broadcast its inputs");
}

fx_status fx_fused_shape(fx_call *call, const fx_fused *fused, const fx_shape *const *shapes, fx_map_layout *layout) {
    fx_shape shape = *shapes[0];
    for (int i = 1; i < fused->program.input_count; i++)
        if (!fx_broadcast_shapes(call, &shape, shapes[i]))
            return blame_instruction(call, fused, shapes);
    fx_map_plan(layout, &shape, fused->program.input_count, shapes);
    return fx_set_output(call, 0, &shape);
}

static fx_status fused_map_shape(fx_call *call) {
    const fx_fused *fused = call->attributes;
    const fx_shape *shapes[FX_MAP_INPUTS] = {fx_input_shape(call, 0)};
    for (int i = 1; i < fused->program.input_count; i++)
        shapes[i] = fx_input_shape(call, i);
    map_plan *plan = call->plan;
    plan->program = fused->program;
    return fx_fused_shape(call, fused, shapes, &plan->layout);
}

static fx_status map_run(fx_call *call) {
    const map_plan *plan = call->plan;
    fx_tensor *out = call->outputs[0];
    fx_map_job job;
    job.program = &plan->program;
    job.layout = &plan->layout;
    for (int i = 0; i < call->input_count; i++) {
        const fx_tensor *input = call->inputs[i];
        job.inputs[i] = input->data;
        if (!out->buffer && input->dtype == out->dtype && input->count == out->count && fx_owns_input(call, i))
            fx_tensor_view(out, input, 0);
    }
    if (!out->buffer)
        FX_TRY(fx_allocate_output(call, 0));
    job.out = out->data;
    if (fx_map_run(&job, out->count, call->runtime->threads))
        return FX_OK;
    bool power = ((const fx_map_attributes *)call->attributes)->function == FX_POW; /* fallible maps are never fused */
    return power ? fx_reject("an integer is raised to a negative power") : fx_reject("an integer is divided by zero");
}

const fx_op fx_op_map = {
    "map",   FX_ALLOCATES | FX_ANY_TRUE_BYTE, sizeof(fx_map_attributes), sizeof(map_plan),           map_shape,
    map_run, .element = fx_map_element,       .measure = fx_map_measure, .gradient = fx_map_gradient};
const fx_op fx_op_fused_map = {
    "fused_map", FX_ALLOCATES | FX_ANY_TRUE_BYTE, sizeof(fx_fused), sizeof(map_plan), fused_map_shape, map_run};

static fx_value *emit_map(fx_builder *b, fx_function function, fx_loop loop, fx_dtype dtype, int count,
                          fx_value *const *operands) {
    uint16_t last = (uint16_t)(count - 1);
    fx_map_attributes attributes = {{loop, {0, last > 0, last}, FX_MAP_INPUTS},
                                    function,
                                    fx_is_integer(dtype) && function >= FX_DIV && function <= FX_POW};
    return fx_emit(b, &fx_op_map, &attributes, dtype, count, operands);
}

fx_value *op_cast(fx_builder *b, fx_value *x, fx_dtype dtype) {
    for (const fx_dtype from = x->dtype; x->dtype != dtype;) {
        fx_dtype next = fx_cast_step(x->dtype, dtype);
        fx_loop loop = fx_chosen_kernels()->cast(x->dtype, next);
        if (!loop)
            fx_build_fail(b, x->unreachable ? FX_INVALID_ARGUMENT : FX_UNSUPPORTED, "there is no cast from %s to %s",
                          fx_dtype_name(from), fx_dtype_name(dtype));
        x = emit_map(b, FX_CAST, loop, next, FX_VALUES(x));
    }
    return x;
}

fx_value *op_conjugate(fx_builder *b, fx_value *x) {
    return fx_is_complex(x->dtype) ? op_complex(b, op_real(b, x), op_unary(b, FX_NEG, op_imaginary(b, x))) : x;
}

/* By the real vector loops, since spectra are rebuilt this way. A real exponent stays real even if it overflows. */
static fx_value *complex_exponential(fx_builder *b, fx_value *x) {
    fx_value *size = op_unary(b, FX_EXP, op_real(b, x)), *angle = op_imaginary(b, x);
    fx_value *sine = op_mul(b, size, op_unary(b, FX_SIN, angle));
    return op_complex(b, op_mul(b, size, op_unary(b, FX_COS, angle)),
                      op_select(b, op_equal(b, angle, op_like(b, angle, 0)), angle, sine));
}

/* Finds a loop on *dtype, or else on the double-precision dtype that it then changes to. */
static fx_loop find_loop(fx_function function, fx_dtype *dtype) {
    fx_loop loop = fx_chosen_kernels()->loop(function, *dtype);
    if (!loop)
        loop = fx_special_loop(function, *dtype);
    if (loop || fx_part_dtype(*dtype) != FX_FLOAT32)
        return loop;
    *dtype = fx_is_complex(*dtype) ? FX_COMPLEX128 : FX_FLOAT64;
    return fx_special_loop(function, *dtype);
}

fx_value *op_map(fx_builder *b, fx_function function, int count, fx_value *const *operands) {
    if (count != fx_function_arity(function))
        fx_build_fail(b, FX_INVALID_MODEL, "it has %d inputs, and takes %d", count, fx_function_arity(function));
    bool selects = function == FX_SELECT;
    fx_dtype dtype = operands[count - 1]->dtype, compute = selects ? dtype : fx_compute_dtype(dtype);
    fx_expect_dense(b, operands[count - 1]);
    if (function == FX_EXP && fx_is_complex(dtype))
        return complex_exponential(b, operands[0]);
    fx_loop loop = find_loop(function, &compute);
    if (!loop)
        fx_refuse_dtype(b, dtype);
    fx_value *widened[3];
    for (int i = 0; i < count; i++) {
        fx_expect_dtype(b, operands[i], selects && i == 0 ? FX_BOOL : dtype);
        widened[i] = selects ? operands[i] : op_cast(b, operands[i], compute);
    }
    fx_value *result = emit_map(b, function, loop, fx_result_dtype(function, compute), count, widened);
    return op_cast(b, result, fx_result_dtype(function, dtype));
}
