/* Flexor's own ops: what they are, and running one at once on tensors. docs/reference.md lists them. */
#ifndef FLEXOR_EAGER_H
#define FLEXOR_EAGER_H

#include <flexor/flexor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every argument is a tensor, or a value of a scope. Its role says what kind. */
typedef enum fx_role {
    FX_ROLE_OPERAND = 0,  /* an array; all the operands of one call have one dtype */
    FX_ROLE_OPERANDS = 1, /* one or more of them; only a first parameter has this role */
    FX_ROLE_ARRAY = 2,    /* an array with a dtype of its own, such as indices */
    FX_ROLE_NUMBERS = 3,  /* a scalar or a short vector, such as a shape, which a graph may compute */
    FX_ROLE_SETTING = 4   /* a constant: integers, a boolean or a string. A dtype is given by its name. */
} fx_role;

typedef struct fx_formal { /* NOLINT(clang-analyzer-optin.performance.Padding): in the order that rows leave out */
    const char *name;
    fx_role role;
    const char *fallback; /* what leaving it out means, as Python writes it; NULL if it must be given */
    bool by_name;         /* Python takes it as a keyword only, and the op's function in ops.h leaves it out */
    bool none_is_empty;   /* Python's None does not leave it out, but stands for an empty vector: no axis */
} fx_formal;

/* How many results an op has, and how Python gives them. The number never depends on the arguments' elements or sizes,
 * only on their ranks and on the settings. */
typedef enum fx_results {
    FX_RESULTS_ONE = 0,
    FX_RESULTS_TUPLE = 1,
    FX_RESULTS_ONE_OR_TUPLE = 2, /* a tuple only where settings ask for more than the first */
    FX_RESULTS_LIST = 3
} fx_results;

typedef struct fx_op_definition {
    const char *name, *summary;
    const fx_formal *parameters; /* ends with one that has no name */
    fx_results results;
    const char *const *result_names; /* of a tuple of a fixed length, ending with NULL; otherwise NULL */
} fx_op_definition;

/* The index-th op, or NULL past the last. */
FX_API const fx_op_definition *fx_op_at(size_t index);

/* NULL if there is no such op. */
FX_API const fx_op_definition *fx_op_named(const char *name);

/* Runs an op on arguments in the order of its parameters. NULL leaves one out, as does a short count. An op that takes
 * several operands is given those, and then every one of its other parameters. Of several results it gives the first.
 *
 * The first call with some dtypes, ranks and settings compiles a program, which later calls on any thread reuse. */
FX_API fx_status fx_eager(const fx_op_definition *op, size_t count, fx_tensor *const *arguments, fx_tensor **result);

/* The same for all of the results, of which `results` has room for `room`. If there are more it runs nothing and fails,
 * but still sets `result_count`, so that the caller can make room. Any other failure sets that to 0. */
FX_API fx_status fx_eager_all(const fx_op_definition *op, size_t count, fx_tensor *const *arguments, size_t room,
                              fx_tensor **results, size_t *result_count);

#ifdef __cplusplus
}
#endif

#endif
