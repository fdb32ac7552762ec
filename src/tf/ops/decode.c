/* Strings that hold raw numbers, base64, comma-separated values or a whole tensor. */
#include "ops/decode.h"

#include "cpu/ops/strings.h"
#include "tf/ops/text.h"

static fx_value *raw(fx_builder *b, fx_tf_node *n) {
    return op_decode_raw(b, n->in[0], fx_tf_dtype(n, "out_type"), n->input_count > 1 ? n->in[1] : NULL,
                         !fx_tf_bool(n, "little_endian"));
}

static fx_value *encode_base64(fx_builder *b, fx_tf_node *n) {
    return op_encode_base64(b, n->in[0], fx_tf_bool(n, "pad"));
}

static fx_value *decode_base64(fx_builder *b, fx_tf_node *n) {
    return op_decode_base64(b, n->in[0]);
}

static fx_value *csv(fx_builder *b, fx_tf_node *n) {
    const FxPb__List *selected = fx_tf_list(n, "select_cols", FX_TF_INT);
    const fx_string delimiter = fx_tf_bytes(n, "field_delim");
    const int count = n->input_count - 1;
    if (delimiter.size != 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the delimiter has %zu bytes, and must have one", delimiter.size);
    if (selected->n_i && selected->n_i != (size_t)count)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it selects %zu fields, and has %d defaults", selected->n_i, count);
    for (size_t i = 0; i < selected->n_i; i++)
        if (selected->i[i] <= (i ? selected->i[i - 1] : -1))
            fx_build_fail(b, FX_INVALID_ARGUMENT,
                          "the selected fields must rise from 0 or more, and entry %zu does not", i);
    fx_csv format = {selected->n_i ? fx_arena_copy(b->arena, selected->i, selected->n_i * sizeof(int64_t)) : NULL,
                     fx_tf_bytes(n, "na_value"), delimiter.data[0], fx_tf_bool(n, "use_quote_delim")};
    return fx_tf_give(n, count, op_decode_csv(b, n->in[0], &format, count, n->in + 1));
}

/* ---- A serialised tensor. Its primitive is here because the message is one of TensorFlow's file formats. ---- */

typedef struct {
    fx_call *call;
    fx_arena arena;
} parsing;

static void read_tensor(void *context) {
    parsing *work = context;
    fx_tensor *out = work->call->outputs[0];
    const fx_string bytes = fx_input_string(work->call, 0, 0);
    const FxPb__Tensor *message = fx_pb_parse(&work->arena, &fx_pb__tensor__descriptor, bytes.data, bytes.size);
    if (!message || fx_pb_dtype(message->dtype) != out->dtype)
        fx_raise(fx_reject("its input is not a serialised tensor of %s", fx_dtype_name(out->dtype)));
    const fx_tensor *tensor = fx_pb_tensor(&work->arena, message);
    fx_check(fx_create_output(work->call, 0, &tensor->shape));
    memcpy(out->data, tensor->data, fx_tensor_bytes(out));
    if (out->dtype == FX_STRING)
        fx_check(fx_keep_strings(work->call, fx_strings_of(out), out->count));
}

static fx_status tensor_shape(fx_call *call) {
    return fx_require_rank(call, 0, 0, "the serialised tensor");
}

static fx_status tensor_run(fx_call *call) {
    parsing work = {call};
    fx_status status = fx_guard(read_tensor, &work);
    fx_arena_clear(&work.arena);
    return status;
}

static const fx_op parse_tensor = {.name = "parse_tensor",
                                   .flags = FX_DATA_SIZED,
                                   .shape = tensor_shape,
                                   .host_kernel = &(const fx_kernel){.run = tensor_run}};

static fx_value *tensor(fx_builder *b, fx_tf_node *n) {
    const fx_dtype dtype = fx_tf_dtype(n, "out_type");
    if (!fx_is_dense(dtype))
        fx_refuse_dtype(b, dtype);
    return fx_emit_on_strings(b, &parse_tensor, NULL, dtype, 1, n->in);
}

static fx_tf_defaults byte_order = {BOOL("little_endian", true), {0}};

const fx_tf_op fx_tf_decode_ops[] = {
    {"DecodeBase64", decode_base64, 1},
    {"DecodeCSV", csv, FX_TF_AT_LEAST(2),
     .defaults = DEFAULTS(STRING("field_delim", ","), BOOL("use_quote_delim", true), STRING("na_value", ""),
                          EMPTY_LIST("select_cols")),
     .ports = PORTS({"output", "OUT_TYPE"})},
    {"DecodePaddedRaw", raw, 2, .defaults = byte_order},
    {"DecodeRaw", raw, 1, .defaults = byte_order},
    {"EncodeBase64", encode_base64, 1, .defaults = DEFAULTS(BOOL("pad", false))},
    {"ParseTensor", tensor, 1},
    {0},
};
