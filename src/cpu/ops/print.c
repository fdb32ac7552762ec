/* Printing, and stopping a run with a message. */
#include <inttypes.h>
#include <stdio.h>

#include "cpu/cpu.h"
#include "cpu/kernel/map.h"
#include "graph/backend.h"
#include "ops/state/primitives.h"

static void print_elements(fx_text *text, const fx_tensor *tensor, int64_t shown) {
    for (int64_t i = 0; i < tensor->count && i < shown; i++) {
        const void *element = (const char *)tensor->data + (size_t)i * fx_element_size(tensor);
        double real = 0;
        fx_text_add(text, "%s", i ? " " : "");
        if (tensor->dtype == FX_STRING)
            fx_text_add(text, "%.*s", (int)fx_min((int64_t)((const fx_string *)element)->size, 1000),
                        ((const fx_string *)element)->data);
        else if (fx_is_integer(tensor->dtype))
            fx_text_add(text, "%" PRId64, fx_tensor_integer(tensor, i));
        else if (fx_is_numeric(tensor->dtype) && fx_convert(&real, FX_FLOAT64, element, tensor->dtype, 1))
            fx_text_add(text, "%g", real);
    }
    fx_text_add(text, "%s", tensor->count > shown ? "..." : "");
}

static fx_text print_details(const fx_call *call, const char *separator, int64_t shown) {
    fx_text text = {0};
    for (int i = 1; i < call->input_count; i++) {
        fx_text_add(&text, "%s[", separator);
        print_elements(&text, call->inputs[i], shown < 0 ? INT64_MAX : shown);
        fx_text_add(&text, "]");
    }
    return text;
}

static fx_text print_sentence(const fx_call *call) {
    fx_text text = {0};
    fx_text_add(&text, " ");
    for (int i = 1; i < call->input_count; i++)
        print_elements(&text, call->inputs[i], INT64_MAX);
    return text;
}

static fx_status assert_run(fx_call *call) {
    if (*(const uint8_t *)call->inputs[0]->data)
        return FX_OK;
    const int64_t shown = *(const int64_t *)call->attributes;
    fx_text text = shown == FX_SHOW_AS_SENTENCE ? print_sentence(call) : print_details(call, " ", shown);
    fx_status failure = fx_reject("assertion failed:%s", fx_text_string(&text));
    fx_text_free(&text);
    return failure;
}

_Atomic(fx_print_receiver *) fx_receiver_of_prints;

static fx_status print_run(fx_call *call) {
    const fx_print_attributes *print = call->attributes;
    if (print->how.times >= 0 && (*print->calls)++ >= print->how.times)
        return FX_OK;
    const fx_string *message = call->inputs[0]->data;
    fx_print_receiver *receive = fx_receiver_of_prints;
    if (receive && call->input_count == 1)
        return receive(*message, print->how.end);
    fx_text details = print_details(call, "", print->how.shown);
    FILE *stream = print->how.to_output ? stdout : stderr;
    flockfile(stream);
    /* A stream that takes no more is no reason to fail the run. */
    if (message->size)
        (void)fwrite(message->data, 1, message->size, stream);
    (void)fprintf(stream, "%s%s", fx_text_string(&details), print->how.end);
    (void)fflush(stream);
    funlockfile(stream);
    fx_status status = details.failed ? fx_out_of_memory() : FX_OK;
    fx_text_free(&details);
    return status;
}

static fx_status fault_run(fx_call *call) {
    const fx_fault *fault = call->attributes;
    return fx_because(fault->reason, fx_fail(fault->code, "%s",
                                             fault->message ? fault->message : "one of its inputs cannot be computed"));
}

const fx_kernel fx_cpu_print_kernels[] = {
    {&fx_op_assert, assert_run}, {&fx_op_print, print_run}, {&fx_op_fault, fault_run}, {0}};
