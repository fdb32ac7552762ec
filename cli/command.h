/* What the parts of the command share. A failure prints its message and ends the process, so little is ever freed. */
#pragma once

#include <flexor/flexor.h>
#include <jansson.h>
#include <stdio.h>

#include "format/json.h"
#include "format/text.h"

typedef struct {
    size_t count;
    const char **items; /* NULL until one is added */
} words;

typedef struct {
    const char *model, *tensor, *signature, *out, *html, *match, *device, *weights;
    words tags, outputs, inputs, input_files, byte_files, record_files, shapes;
    int threads, runs, batch_size;
    size_t memory_limit;
    double time_limit;
    bool json, profile;
} request;

/* ---- Commands. Each returns the exit status. ---- */

int show_command(const request *asked);
int run_command(const request *asked);
int bench_command(const request *asked);
int ops_command(const request *asked);
int shapes_command(const request *asked);
int check_command(const request *asked);
int why_command(const request *asked);
int compat_dir_command(const request *asked);

/* ---- text.c ---- */

_Noreturn PRINTF(2) void quit(int status, const char *format, ...);
void must(fx_status status);

/* The same, for a failure at a place such as "line 3 of 'a.jsonl'". */
void must_at(const char *place, fx_status status);

/* Like quit, for a message whose names are escaped already, as the library's are. It keeps its line breaks. */
_Noreturn void quit_saying(int status, const char *message);

/* What lasts as long as the process. A refusal in it ends the command. */
extern workspace lasting;

/* Quits if an allocation failed. */
__attribute__((returns_nonnull)) void *have(void *memory);
PRINTF(1) char *formatted(const char *format, ...);

void add_word(words *list, const char *word);
void add_words(words *list, const char *separated_by_commas);
bool has_ending(const char *text, const char *ending);

/* Text that cannot steer a terminal: control characters, and bytes that are not UTF-8, become escapes. */
char *harmless(const char *text);
char *harmless_bytes(const char *bytes, size_t size);

/* Bytes that are not UTF-8 become escapes. */
json_t *json_bytes(const char *bytes, size_t size);
json_t *json_text(const char *text);
void print_json(json_t *json);

/* "[x.0, 5]" or "unknown", and ["x.0", 5] or null. */
char *shape_text(const fx_spec *spec);
json_t *spec_json(const fx_spec *spec);

/* ---- model.c ---- */

typedef struct {
    fx_model *model;
    const char *signature_name; /* as it was asked for, or as a request body names it, or NULL */
    fx_signature *signature;
    size_t input_count, output_count;
    fx_tensor **inputs; /* in the signature's order; NULL where none was given */
} opened;

fx_model *load_model(const request *asked);

bool is_input(const fx_signature *signature, const char *name, size_t *index);

/* Whether the graph shows that an input is parsed as tf.Examples. */
bool parses_examples(fx_signature *signature, size_t input);

/* With the request's inputs read and its shapes supposed; with `suppose_values`, its inputs too. */
opened open_signature(fx_model *model, const request *asked, bool suppose_values);

/* ---- inputs.c ---- */

/* An input as it was given: an array, JSON, text, or the contents of files. With none, records will give it. */
typedef struct {
    const char *name, *text;
    fx_tensor *array;
    const json_node *json;
    fx_string *files;
    size_t file_count;
    bool is_of_body; /* it is a member of what may be a request body */
} given_input;

typedef struct {
    size_t count;
    given_input *items;
    const json_node *body; /* the JSON of --inputs, if it may be a request to TensorFlow Serving */
} input_list;

bool gives_inputs(const request *asked);
input_list read_inputs(const request *asked);
void add_input(input_list *list, given_input input);

/* In the input's own dtype. NULL if records will give it. */
fx_tensor *fit_input(const given_input *given, fx_signature *signature, size_t index);

/* Strings along an input's first axis that can take them, with sizes of 1 for its other axes. Where its rank is
 * unknown, one string is a scalar, unless it is `batched`. */
fx_tensor *shape_strings(workspace *space, const fx_spec *spec, size_t count, const fx_string *strings, bool batched);

/* ---- body.c ---- */

/* Which of "instances", "inputs" and "examples" an object has, or NULL. */
const char *body_key(const json_node *object);

/* Whether it cannot be inputs by name, even for a model that has an input named as its key. */
bool is_plainly_body(const json_node *object);

/* Replaces the body's members by the inputs that they give. Returns the name of their signature, or NULL. */
const char *unpack_body(fx_model *model, const char *asked_signature, input_list *list);

/* ---- score.c ---- */

/* Whether a path has an ending such as .jsonl or .tfrecord.gz. */
bool names_records(const char *path);

/* Runs the model on each record of the request's files, and writes a line of JSON for each. */
void score_records(const request *asked, const opened *way);

/* ---- traces.c ---- */

/* Of a function, the trace that takes the inputs. Those that are its constants are removed. */
fx_status choose_trace(fx_signature **signature, input_list *list);

json_t *functions_json(fx_model *model);
void print_functions(const json_t *functions);

/* ---- json.c ---- */

/* Of a copy of the text, which must be UTF-8. NULL on a fault. */
const json_node *parse_json(workspace *space, fx_string text, json_fault *fault);

/* A string, with no copy. */
const json_node *string_node(const char *text);

/* ---- values.c ---- */

/* An infinity or NaN is a string. */
json_t *real_json(double value);

json_t *tensor_to_json(const fx_tensor *tensor);
void print_tensor(const char *name, const fx_tensor *tensor);

/* ---- accuracy.c ---- */

/* A tensor's sizes, as a list. */
json_t *shape_json(const fx_tensor *tensor);

/* Prints each output's error against float32 weights, or adds it to the report. It loads the model twice more. */
void report_accuracy(const request *asked, const opened *way, json_t *report);

/* ---- check.c and page.c ---- */

/* An object with a list for each kind. */
json_t *findings_json(const fx_report *report);

/* Adds "file", "line" and "source" to an object, and prints them. Each does nothing with NULL. */
json_t *with_source(json_t *json, const fx_source_line *source);
void print_source(const fx_source_line *source);

void write_page(const char *path, const char *title, const fx_report *report);
