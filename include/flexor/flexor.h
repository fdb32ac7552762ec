/* Flexor runs TensorFlow graphs without TensorFlow.
 *
 * A function that can fail returns an fx_status, and leaves its results unset when it does. What a function hands
 * back through a const pointer belongs to the object that it came from. All else is the caller's to free, and every
 * free function accepts NULL. Any number of threads may use a model, its signatures and its input tensors at once. */
#ifndef FLEXOR_FLEXOR_H
#define FLEXOR_FLEXOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FX_API __attribute__((visibility("default")))

FX_API const char *fx_version(void);

/* The instruction set in use: "baseline", "avx2", "avx512" or "neon". */
FX_API const char *fx_isa(void);

/* Threads for models that do not set their own, the calling one included. 0 restores the default: the processors
 * that this process may use, within the quota of its cgroup and of those above it. */
FX_API void fx_set_threads(int count);

/* Threads of the host's, such as an OpenMP team: calls work(context) once on the calling thread, and at the same time
 * on any number of others, and returns when all have. */
typedef void (*fx_team)(void (*work)(void *context), void *context);

/* Has this thread's calls share their work with a team, and not with Flexor's own threads, which would compete with the
 * team's while those spin. Results stay the same. NULL ends that, and so does a fork. */
FX_API void fx_lend_threads(fx_team team);

/* The name of the index-th supported TensorFlow op type, or NULL past the last. */
FX_API const char *fx_supported_op(size_t index);

/* ---- Failures ---- */

/* NULL (FX_OK) on success. Otherwise pass it to fx_status_free. */
typedef struct fx_failure *fx_status;
#define FX_OK NULL

typedef enum fx_code {
    FX_SUCCESS = 0,
    FX_INVALID_ARGUMENT = 1, /* a name, shape, dtype or value that the model cannot take */
    FX_INVALID_MODEL = 2,    /* a damaged file, or one of another kind */
    FX_UNSUPPORTED = 3,      /* a valid model that needs something Flexor lacks */
    FX_NOT_FOUND = 4,        /* a file that is not there */
    FX_IO_ERROR = 5,
    FX_OUT_OF_MEMORY = 6, /* also a call past its memory limit */
    FX_CANCELLED = 7,     /* a call stopped by its time limit, its deadline or a cancel function */
    FX_DEVICE_ERROR = 8   /* a failure of a GPU, its driver or its libraries */
} fx_code;

FX_API fx_code fx_status_code(fx_status status);
FX_API const char *fx_status_message(fx_status status);
FX_API void fx_status_free(fx_status status);

/* ---- Tensors: dense, in row-major order ---- */

typedef enum fx_dtype {
    FX_UNKNOWN_DTYPE = 0,
    FX_BOOL = 1, /* one byte. Any but 0 is true, and results hold 0 or 1 */
    FX_INT8 = 2,
    FX_INT16 = 3,
    FX_INT32 = 4,
    FX_INT64 = 5,
    FX_UINT8 = 6,
    FX_UINT16 = 7,
    FX_UINT32 = 8,
    FX_UINT64 = 9,
    FX_FLOAT16 = 10,
    FX_BFLOAT16 = 11,
    FX_FLOAT32 = 12,
    FX_FLOAT64 = 13,
    FX_COMPLEX64 = 14,
    FX_COMPLEX128 = 15,
    FX_STRING = 16,  /* each element is an fx_string */
    FX_LIST = 17,    /* only inside a graph */
    FX_RESOURCE = 18 /* only inside a graph */
} fx_dtype;

/* Any bytes, with no terminator. */
typedef struct fx_string {
    const char *data;
    size_t size;
} fx_string;

FX_API const char *fx_dtype_name(fx_dtype dtype);
FX_API size_t fx_dtype_size(fx_dtype dtype);

typedef struct fx_tensor fx_tensor;

/* Wraps the caller's memory without a copy. Flexor never writes to it, and it must outlive the tensor. */
FX_API fx_status fx_tensor_wrap(fx_dtype dtype, int rank, const int64_t *shape, const void *data, fx_tensor **tensor);

/* A copy in another dtype. Floats are rounded; a cast that changes an integer's value, or makes an integer of a
 * fraction, is an error. */
FX_API fx_status fx_tensor_cast(const fx_tensor *tensor, fx_dtype dtype, fx_tensor **result);

FX_API fx_dtype fx_tensor_dtype(const fx_tensor *tensor);
FX_API int fx_tensor_rank(const fx_tensor *tensor);
FX_API const int64_t *fx_tensor_shape(const fx_tensor *tensor);
FX_API int64_t fx_tensor_count(const fx_tensor *tensor);

/* Of a tensor that Flexor made: aligned to 64 bytes, shared with nothing, and the caller's to change. If the tensor is
 * on a GPU, so is this. */
FX_API void *fx_tensor_data(const fx_tensor *tensor);
FX_API void fx_tensor_free(fx_tensor *tensor);

/* ---- Formulas: the size of an axis, such as 500, x.1 or max(length) ---- */

typedef struct fx_formula fx_formula;

FX_API const char *fx_formula_text(const fx_formula *formula);

/* True, with the value stored, if the formula is a plain number. */
FX_API bool fx_formula_value(const fx_formula *formula, int64_t *value);

/* What a formula depends on, from the most telling to the least. */
typedef enum fx_formula_kind {
    FX_FORMULA_NUMBER = 0,
    FX_FORMULA_OF_SHAPES = 1, /* the inputs' sizes alone */
    FX_FORMULA_OF_DATA = 2,   /* a named measure of data, such as max(length) */
    FX_FORMULA_ANONYMOUS = 3  /* a size of which nothing is known but its tensor */
} fx_formula_kind;

FX_API fx_formula_kind fx_formula_depends_on(const fx_formula *formula);

/* Puts numbers in for atoms, which are named as they print. Names that the formula does not use are ignored. */
FX_API fx_status fx_formula_substitute(const fx_formula *formula, size_t count, const char *const *atoms,
                                       const int64_t *values, fx_formula **result);
FX_API void fx_formula_free(fx_formula *formula);

/* The name, dtype and shape of one tensor of a model. */
typedef struct fx_spec fx_spec;

FX_API const char *fx_spec_name(const fx_spec *spec);
FX_API const char *fx_spec_tensor(const fx_spec *spec); /* its name in the graph, which a signature's name may not be */
FX_API fx_dtype fx_spec_dtype(const fx_spec *spec);
FX_API int fx_spec_rank(const fx_spec *spec); /* -1 if unknown */
FX_API const fx_formula *fx_spec_size(const fx_spec *spec, int axis);

/* ---- Models ---- */

typedef struct fx_options fx_options;

FX_API fx_status fx_options_new(fx_options **options);
FX_API void fx_options_set_threads(fx_options *options, int count);

/* Where programs run: "cpu", which is the default, "cuda" for the first GPU, or "cuda:N". See flexor/cuda.h. */
FX_API fx_status fx_options_set_device(fx_options *options, const char *name);

/* Has fx_model_load round a model's matrices to "int8" or "bfloat16", for speed and memory at some cost in accuracy.
 * The default, "float32", rounds nothing. Such a model runs only on the CPU, and refuses to give up or change a
 * variable that it has rounded, or to be called in a scope. See docs/models.md. */
FX_API fx_status fx_options_set_weights(fx_options *options, const char *name);

/* Picks a SavedModel's graph. Without tags it is the only one, or else the one tagged "serve". */
FX_API fx_status fx_options_set_tags(fx_options *options, size_t count, const char *const *tags);

/* Caps what a model holds at once, from loading on: its graphs, its weights and all its runs. Inputs, and outputs once
 * they are returned, do not count. 0 means none. */
FX_API void fx_options_set_memory_limit(fx_options *options, size_t bytes);

/* Stops any one call on the model, loading included, once it has taken this long. 0 means none. */
FX_API void fx_options_set_time_limit(fx_options *options, double seconds);

/* Called about every 50 ms of loading or running, on the thread that made the call. True stops that call. */
typedef bool (*fx_cancel)(void *context);
FX_API void fx_options_set_cancel(fx_options *options, fx_cancel cancel, void *context);

FX_API void fx_options_free(fx_options *options);

typedef struct fx_model fx_model;

/* path is a SavedModel's folder, its saved_model.pb, a GraphDef, or a folder of numbered versions, of which the latest
 * is loaded. options may be NULL. */
FX_API fx_status fx_model_load(const char *path, const fx_options *options, fx_model **model);
FX_API void fx_model_free(fx_model *model);

enum { FX_FOLDER_NAME_SIZE = 256 };

/* Stores the name of the version that fx_model_load would now pick in a folder, such as "00000123", or "" for a path of
 * any other kind. It fails if the highest number has no model yet. */
FX_API fx_status fx_find_latest_version(const char *path, char name[FX_FOLDER_NAME_SIZE]);

/* The name of the index-th signature in alphabetical order, or NULL past the last. A GraphDef has none. */
FX_API const char *fx_model_signature_name(const fx_model *model, size_t index);

/* The index-th SignatureDef of a SavedModel, serialised as its file has it, with TensorFlow's own such as
 * "__saved_model_init_op". *name is NULL past the last, and at once for a GraphDef. Both belong to the model. */
FX_API fx_status fx_model_signature_def(fx_model *model, size_t index, const char **name, fx_string *serialised);

/* One trace of a function in a SavedModel's object graph. Later releases may add members at the end. */
typedef struct fx_trace {
    const char *function; /* such as "decoder.step", which serves as a signature's name */
    const char *name;     /* a signature's name for just this trace, such as "decoder.step.trace_1" */
    const char *text;     /* what it takes and gives: "(x: float32 [?, 4], training=False) -> (y: float32 [?])" */
} fx_trace;

/* The index-th trace of all the public functions, those nearest to the root first. *trace is NULL past the last. */
FX_API fx_status fx_model_trace(fx_model *model, size_t index, const fx_trace **trace);

/* Runs a signature (NULL for the default) on named inputs, and stores a new tensor for each named output. Of a
 * function it runs the trace that takes these inputs. A Python constant is then given as a tensor, and None as NULL. */
FX_API fx_status fx_model_run(fx_model *model, const char *signature, size_t input_count,
                              const char *const *input_names, fx_tensor *const *inputs, size_t output_count,
                              const char *const *output_names, fx_tensor **outputs);

/* ---- Deadlines: the limits of one request, beside those of its model ---- */

typedef fx_status (*fx_work)(void *context);

/* Returns work(context), which must return and not jump out. What it does on this thread with models and executables,
 * loading and compiling included, fails with FX_CANCELLED once `seconds` have passed from now, or `cancel` is true.
 * Their own limits hold too, and so does a deadline around this one.
 *
 * INFINITY means no deadline, and NaN is an error. 0 or less is a deadline that has passed, so work is not called.
 * `cancel` may be NULL. It is given the same context, and is called once before work and then as a model's is. */
FX_API fx_status fx_with_deadline(double seconds, fx_cancel cancel, fx_work work, void *context);

/* ---- Signatures: one path through a model, from some inputs to some outputs. They belong to the model. ---- */

typedef struct fx_signature fx_signature;

/* name NULL means "serving_default", or the only one. For a GraphDef it means the path from the placeholders to the
 * tensors that nothing consumes. A function's name gives the trace that suits its defaults best, or else the first.
 * Where there are only functions, NULL means "__call__", or the only one. */
FX_API fx_status fx_model_signature(fx_model *model, const char *name, fx_signature **signature);

/* Like fx_model_signature, with other inputs or outputs. Each is one of the signature's, or any tensor of the graph,
 * such as "dense/Relu:0". A NULL list keeps the default. */
FX_API fx_status fx_model_select(fx_model *model, const char *name, size_t input_count, const char *const *inputs,
                                 size_t output_count, const char *const *outputs, fx_signature **signature);

/* The index-th input or output, or NULL past the last. */
FX_API const fx_spec *fx_signature_input(const fx_signature *signature, size_t index);
FX_API const fx_spec *fx_signature_output(const fx_signature *signature, size_t index);

/* The index of a named input, or an error that lists the right names. */
FX_API fx_status fx_signature_find_input(const fx_signature *signature, const char *name, size_t *index);

/* The value that the index-th input takes if it is left out, or NULL if it has none. */
FX_API const fx_tensor *fx_signature_default(const fx_signature *signature, size_t index);

/* The trace that a signature runs, or NULL if it is not of a function. */
FX_API const fx_trace *fx_signature_trace(const fx_signature *signature);

/* What a caller is ready to cast an argument to. */
typedef enum fx_casting {
    FX_NO_CAST = 0,
    FX_CAST_WIDTH = 1, /* another dtype of its kind, such as float32 for float64 */
    FX_CAST_NUMBER = 2 /* any numbers' dtype, since it has none of its own */
} fx_casting;

/* What is known of an argument of a call. */
typedef struct fx_call_argument {
    const char *name;
    fx_dtype dtype; /* FX_UNKNOWN_DTYPE fits any */
    fx_casting casting;
    int rank;               /* -1 fits any */
    const int64_t *shape;   /* -1 fits any size */
    const fx_tensor *value; /* or NULL. With one on the CPU, it may stand for a Python constant such as True */
    bool is_none;           /* it is Python's None, and only its name counts */
} fx_call_argument;

/* Gives the signature of the trace that takes these arguments, or an error that lists the function's traces. It sets
 * is_constant for each argument that is built into that trace, and so is not among its inputs. A signature that is
 * not of a function gives itself. The casts are left to the caller. */
FX_API fx_status fx_signature_choose(fx_signature *signature, size_t count, const fx_call_argument *arguments,
                                     fx_signature **chosen, bool *is_constant);

/* Does now what the first run would do: refuses unsupported ops, and compiles. */
FX_API fx_status fx_signature_prepare(fx_signature *signature);

/* inputs and outputs are in the signature's order. A NULL input takes its default, or is reported as missing. */
FX_API fx_status fx_signature_run(fx_signature *signature, fx_tensor *const *inputs, fx_tensor **outputs);

/* Whether calls may be joined along the first axis of every input, and each output split along its own.
 *
 * *obstacle is NULL if the graph shows that rows do not affect one another. Otherwise it is one line that names the
 * node, input or output in the way, and belongs to the model. What the analysis does not understand is an obstacle.
 *
 * With no obstacle, a joined run that succeeds gives each output one row for each row of the inputs, and each call's
 * rows are what it gets alone, up to rounding. That holds if each call gives every input, with one first size of at
 * least 1, and the calls agree in all other sizes. If a joined run fails, run each call alone. The answer is worked out
 * on the first request, and kept. */
FX_API fx_status fx_signature_batch_obstacle(fx_signature *signature, const char **obstacle);

/* Whether a run changes nothing: it writes no variable or table, advances no random state, and prints nothing. A run on
 * made-up inputs, to warm the signature up, is then harmless. */
FX_API fx_status fx_signature_is_pure(fx_signature *signature, bool *is_pure);

/* A step of a compiled program, which may do the work of several nodes and is named for the heaviest. Later releases
 * may add members at the end. */
typedef struct fx_step_time {
    size_t index; /* in its program */
    const char *op, *node;
    const char *primitive; /* Flexor's own name for what it does, which may change between releases */
    double seconds;
    const char *device; /* where it runs, such as "cpu" or "cuda:0"; for a "transfer", where it copies to */
    const char *kind;   /* of work, such as "products" or "attention", for totals. It too may change. */
} fx_step_time;

typedef void (*fx_step_timed)(void *context, const fx_step_time *step);

/* Runs the signature, calls `timed` after each step, and drops the outputs. */
FX_API fx_status fx_signature_profile(fx_signature *signature, fx_tensor *const *inputs, fx_step_timed timed,
                                      void *context);

/* What if a tensor had this shape, or an input this value? */
typedef struct fx_what_if {
    const char *name; /* of an input, an output, or any tensor of the signature's report */
    int rank;
    const char *const *sizes; /* each a number, a name such as "batch" that ties sizes together, or NULL for any */
    const fx_tensor *value;   /* in place of a shape. It is copied, and bears on the formulas only. */
} fx_what_if;

/* The same path through the model, with more known. Its runs check the shapes. Of a function, it is one trace that
 * the what-ifs fit. */
FX_API fx_status fx_signature_suppose(fx_signature *signature, size_t count, const fx_what_if *what_ifs,
                                      fx_signature **result);

/* ---- Reports: all that is known of a signature before it runs. They belong to the model. ---- */

typedef struct fx_report fx_report;

FX_API fx_status fx_signature_report(fx_signature *signature, const fx_report **report);

typedef enum fx_finding_kind {
    FX_REQUIRES = 0, /* a condition that the inputs must meet */
    FX_ASSUMES = 1,  /* a degenerate case that the formulas leave out */
    FX_PROBLEMS = 2, /* a step that can never succeed, or only on an empty input or by an accident of broadcasting */
    FX_WARNINGS = 3, /* a step that runs, but is nearly always a mistake */
    FX_SIZES = 4     /* the sizes that work for the input axis which `node` names, such as "x.1", in words */
} fx_finding_kind;

/* A line of the program that made a node. */
typedef struct fx_source_line {
    const char *file;
    int line;
    const char *text; /* NULL unless the model records it: Flexor never opens the file */
} fx_source_line;

/* Later releases may add members at the end. */
typedef struct fx_finding {
    const char *op, *node, *text;
    const fx_formula *condition;  /* 1 where it holds; NULL for a problem or a warning, or if it is no formula */
    const fx_source_line *source; /* or NULL */
} fx_finding;

/* The index-th finding of a kind, or NULL past the last. */
FX_API const fx_finding *fx_report_finding(const fx_report *report, fx_finding_kind kind, size_t index);

/* Holds inputs against the findings, computing only what their formulas need. It tells of the first requirement that
 * they break as a problem, and of any warning that they earn before that. A finding lasts until `found` returns.
 * `inputs` are on the CPU and in the signature's order, and one that is NULL decides nothing. */
typedef void (*fx_found)(void *context, fx_finding_kind kind, const fx_finding *finding);
FX_API fx_status fx_report_check(const fx_report *report, fx_tensor *const *inputs, fx_found found, void *context);

/* The index-th of TensorFlow's tensors in running order, or NULL past the last. */
FX_API const fx_spec *fx_report_tensor(const fx_report *report, size_t index);

/* By its name, with or without ":0"; by an input's or output's name; or by an ending that only its name has. */
FX_API fx_status fx_report_find_tensor(const fx_report *report, const char *name, size_t *index);

/* The type of the op that makes a tensor. */
FX_API const char *fx_report_op(const fx_report *report, size_t tensor);

/* The line that makes a tensor, or NULL. */
FX_API const fx_source_line *fx_report_source(const fx_report *report, size_t tensor);

/* Stores the index-th tensor that a tensor is made from. False past the last. */
FX_API bool fx_report_operand(const fx_report *report, size_t tensor, size_t index, size_t *operand);

/* A step on the way to a size. */
typedef struct fx_cause {
    size_t tensor;
    const char *text; /* what happens to the size there */
} fx_cause;

/* The steps that make an axis's size, from the inputs or the data on. */
FX_API fx_status fx_report_why(const fx_report *report, size_t tensor, int axis, const fx_cause **causes,
                               size_t *count);

/* The causes of all sizes as one graph of links, which is linear in the model where all their lists are not. To get
 * fx_report_why's list, visit a size's link and then its earlier ones, last first, depth first and each once. The first
 * cause found for a tensor stands, and a later one is added to it only if it says so. */
typedef struct fx_link {
    size_t cause_count, earlier_count;
    const fx_cause *causes;
    const bool *adds; /* for each cause */
    const size_t *earlier;
} fx_link;

/* Links are numbered from 0 as they are found. *link is NULL past the last so far. */
FX_API fx_status fx_report_find_link(const fx_report *report, size_t tensor, int axis, size_t *index);
FX_API fx_status fx_report_link(const fx_report *report, size_t index, const fx_link **link);

#ifdef __cplusplus
}
#endif

#endif
