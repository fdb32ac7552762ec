/* Flexor's own ops: a short chain of them is built in a scope from random arguments, compiled and run. */
#include <flexor/scope.h>

#include "api/op_table.h"
#include "harness.h"

enum { MOST_OPS = 4, MOST_VALUES = MOST_OPS * FX_MOST_PARAMETERS, MOST_ELEMENTS = 256 };

typedef struct {
    fx_bytes left;
    fx_scope *scope;
    fx_dtype dtype; /* of the operands */
    size_t input_count, result_count;
    fx_output *placeholders[MOST_VALUES], *results[MOST_OPS];
    fx_tensor *inputs[MOST_VALUES];
} program;

static unsigned take(program *p, size_t bound) {
    if (!p->left.size)
        return 0;
    p->left.size--;
    return (unsigned)(*p->left.data++ % bound);
}

static int64_t take_integer(program *p) {
    uint64_t byte = take(p, 256);
    return byte < 128 ? (int64_t)byte % 6 : edge_integer(&byte);
}

/* A shape with no elements may have sizes of any length. */
static fx_tensor *take_tensor(program *p, fx_dtype dtype, int most_rank) {
    int64_t shape[FX_MAX_RANK], elements[MOST_ELEMENTS];
    int rank = (int)take(p, (size_t)most_rank + 1);
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = take_integer(p);
    fx_tensor *wide = NULL, *tensor = NULL;
    if (succeeded(fx_tensor_wrap(FX_INT64, rank, shape, elements, &wide)) && wide->count <= MOST_ELEMENTS) {
        bool varied = fx_is_integer(dtype) && wide->count <= FX_MAX_RANK;
        for (int64_t i = 0; i < wide->count; i++)
            elements[i] = varied ? take_integer(p) : i % 2;
        succeeded(fx_tensor_cast(wide, dtype, &tensor));
    }
    fx_tensor_free(wide);
    return tensor;
}

static fx_output *take_array(program *p, fx_dtype dtype, int most_rank, bool may_be_fed) {
    fx_tensor *tensor = take_tensor(p, dtype, most_rank);
    if (tensor && may_be_fed && take(p, 4)) {
        const char name[] = {(char)('A' + p->input_count), 0};
        p->inputs[p->input_count] = tensor;
        return p->placeholders[p->input_count++] = fx_placeholder(p->scope, name, dtype, tensor->shape.rank, NULL);
    }
    fx_output *constant = tensor ? fx_const(p->scope, tensor) : NULL;
    fx_tensor_free(tensor);
    return constant;
}

static fx_output *take_argument(program *p, const fx_formal *formal) {
    static const char *const words[] = {"SAME", "VALID", "int32", "float32", "bool", "REFLECT", "ij,jk->ik", "...i,i"};
    static const fx_dtype dtypes[] = {FX_INT64, FX_INT32, FX_BOOL, FX_FLOAT32};
    if (formal->fallback && !take(p, 3))
        return NULL;
    if (formal->role == FX_ROLE_SETTING && !take(p, 3))
        return fx_const_text(p->scope, words[take(p, FX_COUNT(words))]);
    if (formal->role != FX_ROLE_SETTING && p->result_count && take(p, 2))
        return p->results[take(p, p->result_count)];
    fx_dtype dtype = formal->role < FX_ROLE_ARRAY ? p->dtype : dtypes[take(p, FX_COUNT(dtypes))];
    return take_array(p, dtype, formal->role < FX_ROLE_NUMBERS ? 5 : 2, formal->role != FX_ROLE_SETTING);
}

static void take_op(program *p) {
    size_t op_count = 1, count = 0;
    while (fx_op_at(op_count))
        op_count++;
    const fx_op_definition *op = fx_op_at(take(p, op_count));
    fx_output *arguments[FX_MOST_PARAMETERS];
    if (op->parameters->role == FX_ROLE_OPERANDS)
        arguments[count++] = take_argument(p, op->parameters);
    for (const fx_formal *formal = op->parameters; formal->name; formal++)
        arguments[count++] = take_argument(p, formal);
    fx_output *result = fx_call_op(p->scope, op->name, count, arguments);
    if (succeeded(fx_scope_recover(p->scope)) && result)
        p->results[p->result_count++] = result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    program p = {{data, size}, fx_scope_new()};
    fx_executable *executable = NULL;
    fx_tensor *output;
    p.dtype = FX_BOOL + take(&p, FX_COMPLEX128);
    for (int i = 0; i < MOST_OPS && p.left.size; i++)
        take_op(&p);
    if (p.result_count &&
        succeeded(fx_scope_compile(p.scope, p.input_count, p.placeholders, 1, &p.results[p.result_count - 1],
                                   fuzz_options(), &executable)) &&
        succeeded(fx_executable_run(executable, p.inputs, &output)))
        consume(1, &output);
    fx_executable_free(executable);
    fx_scope_free(p.scope);
    for (size_t i = 0; i < p.input_count; i++)
        fx_tensor_free(p.inputs[i]);
    return 0;
}
