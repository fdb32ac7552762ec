/* Building graphs. docs/building.md is the guide, and ops.h has a function for each op.
 *
 * A scope keeps the first error. From then on every function here returns NULL and does nothing, so calls nest and are
 * checked once, by fx_scope_status or fx_scope_compile. A NULL scope stands for one that is out of memory. Values,
 * operations, specs and derived scopes belong to their root scope, which serves one thread at a time. */
#ifndef FLEXOR_SCOPE_H
#define FLEXOR_SCOPE_H

#include <flexor/eager.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fx_scope fx_scope;
typedef struct fx_output fx_output;       /* a value */
typedef struct fx_operation fx_operation; /* the node that makes it */

/* ---- Scopes ---- */

FX_API fx_scope *fx_scope_new(void);
FX_API void fx_scope_free(fx_scope *root);

/* A scope whose operations' names start with "name/". */
FX_API fx_scope *fx_scope_sub(fx_scope *scope, const char *name);

/* A scope whose operations are called `name`, and not after their op. A name that is taken gets a number. */
FX_API fx_scope *fx_scope_named(fx_scope *scope, const char *name);

/* Says which line of a program the operations from now on come from, in all scopes of this root. The error of a run
 * then names the line, and the requirement that was broken. `text` may be NULL, and a NULL `file` means no line. */
FX_API void fx_scope_set_line(fx_scope *scope, const char *file, int line, const char *text);

/* Control dependencies: whatever is built in, or compiled from, the new scope runs only after these values have been
 * computed. Operations that run do so in the order in which they were built. */
FX_API fx_scope *fx_scope_after(fx_scope *scope, size_t count, fx_output *const *values);

/* The same for every side effect so far: assignments, prints and fx_set_shape. */
FX_API fx_scope *fx_scope_after_effects(fx_scope *scope);

/* A copy of the first error, or FX_OK. */
FX_API fx_status fx_scope_status(const fx_scope *scope);

/* Hands the error over, and lets building go on without the operation that failed. */
FX_API fx_status fx_scope_recover(fx_scope *scope);

/* ---- Values ---- */

/* An input. Each size is a number, a name such as "batch" that ties sizes together, or NULL for any; so is every size
 * if `sizes` is NULL. A rank of -1 is unknown. */
FX_API fx_output *fx_placeholder(fx_scope *scope, const char *name, fx_dtype dtype, int rank, const char *const *sizes);

/* Constants: a copy of a tensor, an int64 scalar, an int64 vector, a scalar of any numeric dtype, and a string. */
FX_API fx_output *fx_const(fx_scope *scope, const fx_tensor *tensor);
FX_API fx_output *fx_const_int(fx_scope *scope, int64_t value);
FX_API fx_output *fx_const_ints(fx_scope *scope, size_t count, const int64_t *values);
FX_API fx_output *fx_const_number(fx_scope *scope, fx_dtype dtype, double value);
FX_API fx_output *fx_const_text(fx_scope *scope, const char *text);

/* Applies an op by its name, to arguments as fx_eager takes them. A shape that can never work is an error here. */
FX_API fx_output *fx_call_op(fx_scope *scope, const char *op, size_t count, fx_output *const *arguments);

/* The same for an op that takes several operands, with its other arguments apart from those. */
FX_API fx_output *fx_call_op_on_list(fx_scope *scope, const char *op, size_t count, fx_output *const *operands,
                                     size_t other_count, fx_output *const *others);

/* A shape: an int64 vector of integer scalars, which may differ in dtype. */
FX_API fx_output *fx_sizes(fx_scope *scope, size_t count, fx_output *const *sizes);

/* The value, known to have these sizes: integer scalars, or NULL for any. Runs check what is not proved. */
FX_API fx_output *fx_set_shape(fx_scope *scope, fx_output *value, int rank, fx_output *const *sizes);

/* Prints one or more values on a line of the standard output when it runs, and returns the first. */
FX_API fx_output *fx_print(fx_scope *scope, size_t count, fx_output *const *values);

/* A loaded model's signature, inlined. Inputs and outputs are in its order. The model must outlive the scope and what
 * is compiled from it. */
FX_API fx_operation *fx_call_model(fx_scope *scope, fx_signature *signature, fx_output *const *inputs);

/* What fx_scope_compile would compile from another scope, inlined, with an argument for each of its placeholders. An
 * argument may be a wider or narrower number of the same kind, and runs check that integers fit. The other scope must
 * outlive this one and what is compiled from it, and no other thread may add to it meanwhile. */
FX_API fx_operation *fx_call_scope(fx_scope *scope, fx_scope *callee, size_t input_count, fx_output *const *inputs,
                                   size_t output_count, fx_output *const *outputs, fx_output *const *arguments);

/* Its dtype, and its shape as formulas, by all that is known so far. Formulas leave out degenerate cases, such as an
 * empty input, as those of a model do; runs do not. */
FX_API const fx_spec *fx_output_spec(const fx_output *value);

/* The formula of an integer or boolean scalar, or NULL for another value. */
FX_API const fx_formula *fx_output_formula(const fx_output *value);

FX_API fx_operation *fx_output_operation(const fx_output *value);
FX_API const char *fx_operation_name(const fx_operation *operation);
FX_API const char *fx_operation_op(const fx_operation *operation);

/* The index-th input that was given, or the index-th output; NULL past the last. */
FX_API fx_output *fx_operation_input(const fx_operation *operation, size_t index);
FX_API fx_output *fx_operation_output(const fx_operation *operation, size_t index);

/* ---- Variables: tensors that last between runs. Any threads and scopes may share one, and it must outlive them. ----
 */

typedef struct fx_variable fx_variable;

/* The initial value is copied, and fixes the dtype and shape. */
FX_API fx_status fx_variable_create(const char *name, const fx_tensor *initial, fx_variable **variable);
FX_API fx_status fx_variable_get(fx_variable *variable, fx_tensor **value);
FX_API fx_status fx_variable_set(fx_variable *variable, const fx_tensor *value);
FX_API void fx_variable_free(fx_variable *variable);
FX_API const char *fx_variable_name(const fx_variable *variable);

/* The index-th variable of a loaded model, or NULL past the last. The model owns it, and no longer takes its value for
 * a constant in what is compiled from now on, its own runs included. */
FX_API fx_status fx_model_variable(fx_model *model, size_t index, fx_variable **variable);

/* The same for one variable by its name, which need not have a value yet. The others stay constants. */
FX_API fx_status fx_model_find_variable(fx_model *model, const char *name, fx_variable **variable);

/* What a copy of the model needs beside its files: the index-th variable that a run or the caller may have written, or
 * NULL past the last. FX_UNSUPPORTED if a run has changed a lookup table, which no variable holds. */
FX_API fx_status fx_model_changed_variable(fx_model *model, size_t index, fx_variable **variable);

/* Its value at this point of a run. */
FX_API fx_output *fx_read(fx_scope *scope, fx_variable *variable);

/* Returns the value. The variable is written in runs that need the result, or have it as a control dependency. */
FX_API fx_output *fx_assign(fx_scope *scope, fx_variable *variable, fx_output *value);

/* ---- Branches and loops ---- */

/* Builds one part, and ends with fx_yield. It may use any value from around it; its own cannot be used outside it.
 * Its side effects happen whenever it runs. A loop's parts are built again if a carried size turns out to change. */
typedef void (*fx_part)(fx_scope *scope, fx_output *const *parameters, void *context);

FX_API void fx_yield(fx_scope *scope, size_t count, fx_output *const *results);

/* The parts have no parameters. The outputs are what the chosen one yields. */
FX_API fx_operation *fx_if(fx_scope *scope, fx_output *condition, fx_part then, fx_part otherwise, void *context);

/* Both parts are given the carried values. One yields a boolean, and the other their next values. The outputs are the
 * last ones. */
FX_API fx_operation *fx_while(fx_scope *scope, size_t count, fx_output *const *initial, fx_part condition, fx_part body,
                              void *context);

/* A loop along the first axis of some sequences, which are the inputs after the first `carried`. The body is given the
 * carried values and a slice of each sequence. It yields their next values and any others, which come out stacked. */
FX_API fx_operation *fx_for_each(fx_scope *scope, size_t carried, size_t count, fx_output *const *inputs, fx_part body,
                                 void *context);

/* ---- Gradients ---- */

/* Output i is the gradient, with respect to sources[i], of the sum of all the values' elements times their weights. It
 * is zeros if they do not depend on that source, and can be differentiated again. `weights`, or any one of them, may be
 * NULL for ones. A source from fx_read stands for every read of its variable, also in loops and loaded models. An op on
 * the path that has no gradient is an error of fx_scope_compile. */
FX_API fx_operation *fx_gradients(fx_scope *scope, size_t count, fx_output *const *values, fx_output *const *weights,
                                  size_t source_count, fx_output *const *sources);

/* ---- Reports ---- */

/* All that is known of what fx_scope_compile would compile. It belongs to the scope, and like it serves one thread at a
 * time. Its tensors go by their operations' names, and the outputs also by "output_0", "output_1" and so on. */
FX_API fx_status fx_scope_report(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                                 fx_output *const *outputs, const fx_report **report);

/* ---- Running ---- */

/* Compiled once for all sizes. It does not need its scope, and any number of threads may run it at once. */
typedef struct fx_executable fx_executable;

/* Compiles what the outputs and the scope's control dependencies need. The inputs are placeholders. The options,
 * which may be NULL, give the threads and limits, as for a model. */
FX_API fx_status fx_scope_compile(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                                  fx_output *const *outputs, const fx_options *options, fx_executable **executable);

/* The same for a derivative that is run after its function has succeeded on the same inputs. Ops that matter to it only
 * for their shapes do not run, and so do not check their indices again. read[i] is set to whether it needs the elements
 * of inputs[i]. Only floats can go unread, and the data of such an input may then be any aligned pointer. */
FX_API fx_status fx_scope_compile_derivative(fx_scope *scope, size_t input_count, fx_output *const *inputs,
                                             size_t output_count, fx_output *const *outputs, const fx_options *options,
                                             bool *read, fx_executable **executable);

/* Whether runs may be merged, repeated, dropped or reordered. */
typedef enum fx_purity {
    FX_PURE = 0,            /* its inputs decide its outputs */
    FX_READS_VARIABLES = 1, /* and so do variables, which it leaves as they are */
    FX_HAS_EFFECTS = 2      /* it writes a variable or a table, prints, or draws from a stream of random numbers */
} fx_purity;

FX_API fx_purity fx_executable_purity(const fx_executable *executable);

/* Stores a new tensor for each output. */
FX_API fx_status fx_executable_run(fx_executable *executable, fx_tensor *const *inputs, fx_tensor **outputs);

/* The same, for a caller who would copy the one output to `room`, which no input overlaps. The run may write there, and
 * a large output of just so many bytes may be left there, if the room is aligned to 64. Its data is then `room`.
 * The room is on the GPU if any input is. There, an output of any size may be left in one aligned to 256. */
FX_API fx_status fx_executable_run_in(fx_executable *executable, fx_tensor *const *inputs, void *room, size_t bytes,
                                      fx_tensor **outputs);
FX_API void fx_executable_free(fx_executable *executable);

#ifdef __cplusplus
}
#endif

#endif
