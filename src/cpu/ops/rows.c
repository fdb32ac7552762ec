#include "cpu/ops/rows.h"

#include <math.h>

#include "cpu/kernel/kernels.h"
#include "ops/index/primitives.h"

enum { DATA, FLAGS, OWN_FLAGS };

static int time_axis_of(const fx_call *call) {
    return *(const int *)call->attributes;
}

static fx_dim count_rows(fx_call *call, int flags) {
    return call->node ? fx_infer_measure(call, flags, FX_ASPECT_COUNT) : fx_count_true(fx_read_input(call, flags));
}

static fx_status misfit(const fx_call *call) {
    return fx_reject("the rows of %s are not those of its flags, %s", FX_SHAPE(fx_input_shape(call, DATA)),
                     FX_SHAPE(fx_input_shape(call, FLAGS)));
}

/* The data's shape with other sizes for its batch and its time. */
static fx_shape with_rows(const fx_call *call, fx_dim batch, fx_dim time) {
    fx_shape shape = *fx_input_shape(call, DATA);
    shape.dims[0] = batch;
    shape.dims[time_axis_of(call)] = time_axis_of(call) ? time : fx_dim_mul(batch, time);
    return shape;
}

/* With `stretches`, either of two axes may also have the size 1. */
static fx_status require_rows(fx_call *call, fx_dim batch, fx_dim time, bool stretches) {
    const int axis = time_axis_of(call);
    const fx_shape *own = fx_input_shape(call, DATA), wanted = with_rows(call, batch, time);
    for (int i = 0; i < 2; i++)
        if (own->rank <= axis || (!(stretches && axis && own->dims[i * axis] == 1) &&
                                  !fx_require_equal(call, own->dims[i * axis], wanted.dims[i * axis])))
            return misfit(call);
    return FX_OK;
}

static fx_status pick_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, FLAGS, 2, "the flags"));
    fx_shape flags = *fx_input_shape(call, FLAGS);
    if (call->input_count <= OWN_FLAGS)
        FX_TRY(require_rows(call, flags.dims[0], flags.dims[1], true));
    else if (fx_input_shape(call, OWN_FLAGS)->rank != 2 ||
             !fx_merge_axes(call, &flags, 0, fx_input_shape(call, OWN_FLAGS), 0, 2))
        return misfit(call);
    else
        FX_TRY(require_rows(call, 1, count_rows(call, OWN_FLAGS), false));
    const fx_shape shape = with_rows(call, 1, count_rows(call, FLAGS));
    return fx_set_output(call, 0, &shape);
}

static fx_status spread_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, FLAGS, 2, "the flags"));
    FX_TRY(require_rows(call, 1, count_rows(call, FLAGS), false));
    const fx_shape shape = with_rows(call, fx_input_shape(call, FLAGS)->dims[0], fx_input_shape(call, FLAGS)->dims[1]);
    return fx_set_output(call, 0, &shape);
}

static fx_status has_outliers_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, FLAGS, 2, "the flags"));
    FX_TRY(require_rows(call, fx_input_shape(call, FLAGS)->dims[0], fx_input_shape(call, FLAGS)->dims[1], false));
    return fx_set_output(call, 0, &(fx_shape){0});
}

const fx_op fx_op_pick_rows = {.name = "pick_rows", .attribute_size = sizeof(int), .shape = pick_shape};
const fx_op fx_op_spread_rows = {.name = "spread_rows", .attribute_size = sizeof(int), .shape = spread_shape};
const fx_op fx_op_has_outliers = {.name = "has_outliers", .attribute_size = sizeof(int), .shape = has_outliers_shape};

/* Where a tensor has its rows. Each is `runs` runs of bytes, one for each position of the axes before time. */
typedef struct {
    char *data;
    int64_t runs, bytes, item_stride, run_stride, time_stride;
} row_layout;

static row_layout layout_of(const fx_call *call, const fx_tensor *tensor) {
    const int axis = time_axis_of(call);
    const fx_shape *shape = &tensor->shape;
    const int64_t bytes = fx_shape_product(shape, axis + 1, shape->rank) * (int64_t)fx_element_size(tensor);
    const int64_t runs = fx_shape_product(shape, 1, axis);
    const int64_t time = axis ? shape->dims[axis] : fx_input_shape(call, FLAGS)->dims[1];
    return (row_layout){tensor->data, runs,
                        bytes,        axis && shape->dims[0] == 1 ? 0 : runs * time * bytes,
                        time * bytes, axis && time == 1 ? 0 : bytes};
}

static void copy_row(const row_layout *to, int64_t to_offset, const row_layout *from, int64_t from_offset) {
    for (int64_t run = 0; run < to->runs; run++) {
        char *place = to->data + to_offset + run * to->run_stride;
        if (from)
            memcpy(place, from->data + from_offset + run * from->run_stride, (size_t)to->bytes);
        else
            memset(place, 0, (size_t)to->bytes);
    }
}

static fx_status pick_run(fx_call *call) {
    const fx_tensor *flags = call->inputs[FLAGS];
    const bool is_packed = call->input_count > OWN_FLAGS;
    const row_layout from = layout_of(call, call->inputs[DATA]);
    const int64_t count = call->outputs[0]->shape.dims[time_axis_of(call)], time = flags->shape.dims[1];
    if (call->outputs[0]->count == call->inputs[DATA]->count &&
        (is_packed || (count == flags->count && (from.runs == 1 || count == time))))
        return fx_run_view(call);
    FX_TRY(fx_allocate_output(call, 0));
    const row_layout to = layout_of(call, call->outputs[0]);
    const uint8_t *wanted = flags->data, *own = is_packed ? call->inputs[OWN_FLAGS]->data : NULL;
    for (int64_t row = 0, packed = 0, done = 0; row < flags->count; packed += own && own[row], row++) {
        if (wanted[row] && own && !own[row])
            return misfit(call);
        if (wanted[row])
            copy_row(&to, done++ * to.bytes, &from,
                     own ? packed * from.bytes : row / time * from.item_stride + row % time * from.time_stride);
    }
    return FX_OK;
}

static fx_status spread_run(fx_call *call) {
    const fx_tensor *flags = call->inputs[FLAGS];
    const row_layout from = layout_of(call, call->inputs[DATA]);
    const int64_t time = flags->shape.dims[1];
    if (call->outputs[0]->count == call->inputs[DATA]->count && (from.runs == 1 || flags->count == time))
        return fx_run_view(call);
    FX_TRY(fx_allocate_output(call, 0));
    const row_layout to = layout_of(call, call->outputs[0]);
    const uint8_t *own = flags->data;
    for (int64_t row = 0, packed = 0; row < flags->count; packed += own[row++])
        copy_row(&to, row / time * to.item_stride + row % time * to.time_stride, own[row] ? &from : NULL,
                 packed * from.bytes);
    return FX_OK;
}

static fx_status has_outliers_run(fx_call *call) {
    enum { FAR_LARGER = 16 };
    const fx_tensor *flags = call->inputs[FLAGS];
    const row_layout rows = layout_of(call, call->inputs[DATA]);
    const int64_t time = flags->shape.dims[1], length = rows.bytes / (int64_t)sizeof(float);
    const int64_t count = length && fx_count_true(flags) < flags->count ? flags->count : 0;
    const fx_reducer *extremes[] = {fx_chosen_kernels()->reducer(FX_MIN, FX_FLOAT32),
                                    fx_chosen_kernels()->reducer(FX_MAX, FX_FLOAT32)};
    const uint8_t *kept = flags->data;
    float largest[] = {[false] = 0, [true] = 1};
    for (int64_t row = 0; row < count; row++) {
        const char *start = rows.data + row / time * rows.item_stride + row % time * rows.time_stride;
        for (int64_t i = 0; i < 2 * rows.runs; i++) {
            float extreme = 0;
            extremes[i % 2]->rows(&extreme, start + i / 2 * rows.run_stride, 1, length);
            largest[kept[row]] = isfinite(extreme) ? fmaxf(largest[kept[row]], fabsf(extreme))
                                 : kept[row]       ? largest[true]
                                                   : INFINITY;
        }
    }
    *(uint8_t *)call->outputs[0]->data = largest[false] / FAR_LARGER > largest[true];
    return FX_OK;
}

static fx_status flag_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){2, {fx_input_element(call, 1, 0), fx_input_element(call, 2, 0)}});
}

const fx_op fx_op_flag_rows = {.name = "flag_rows", .attribute_size = sizeof(fx_row_naming), .shape = flag_shape};

static fx_status flag_run(fx_call *call) {
    const fx_row_naming naming = *(const fx_row_naming *)call->attributes;
    const fx_tensor *indices = call->inputs[0], *out = call->outputs[0];
    const int64_t batch = out->shape.dims[0], time = out->shape.dims[1], step = naming == FX_ROW_PAIRS ? 2 : 1;
    uint8_t *flags = out->data;
    if (!out->count)
        return FX_OK;
    memset(flags, false, (size_t)out->count);
    for (int64_t i = 0; i + step <= indices->count; i += step) {
        const int64_t item = naming == FX_ROW_PAIRS       ? fx_tensor_integer(indices, i)
                             : naming == FX_TIMES_OF_EACH ? i / fx_ceil_div(indices->count, batch)
                                                          : 0;
        const int64_t at = fx_tensor_integer(indices, i + step - 1);
        if (item >= 0 && item < batch && at >= 0 && at < (naming == FX_ROW_NUMBERS ? out->count : time))
            flags[item * time + at] = true;
    }
    for (int64_t item = 1; naming == FX_TIMES_OF_ALL && item < batch; item++)
        memcpy(flags + item * time, flags, (size_t)time);
    return FX_OK;
}

const fx_kernel fx_cpu_rows_kernels[] = {
    {&fx_op_pick_rows, pick_run, .allocates = true},
    {&fx_op_spread_rows, spread_run, .allocates = true},
    {&fx_op_has_outliers, has_outliers_run},
    {&fx_op_flag_rows, flag_run},
    {0},
};
