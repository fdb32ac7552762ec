/* What the parts of the command share. A failure prints its message and ends the process, so little is ever freed. */
#pragma once

#include <flexor/flexor.h>
#include <jansson.h>
#include <stdio.h>

#include "format/text.h"
#include "format/workspace.h"

enum { EXIT_FAULT = 1, EXIT_USAGE = 2 };

typedef struct {
    size_t count;
    const char **items; /* NULL until one is added */
} words;

typedef struct {
    const char *model, *tensor, *signature, *out, *html, *match, *device, *weights;
    words tags, outputs, inputs, input_files, shapes;
    int threads, runs;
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
    fx_signature *signature;
    size_t input_count, output_count;
    fx_tensor **inputs; /* in the signature's order; NULL where none was given */
} opened;

fx_model *load_model(const request *asked);

/* With the request's inputs read and its shapes supposed; with `suppose_values`, its inputs too. */
opened open_signature(fx_model *model, const request *asked, bool suppose_values);

/* ---- inputs.c ---- */

/* An input as it was given: an array from a file, or JSON. */
typedef struct {
    const char *name, *text;
    fx_tensor *array;
    json_t *json;
} given_input;

size_t read_inputs(const request *asked, given_input **given);

/* In the input's own dtype. */
fx_tensor *fit_input(const given_input *given, const fx_spec *spec);

/* ---- traces.c ---- */

/* Of a function, the trace that takes the inputs. Those that are its constants are removed. */
fx_signature *choose_trace(fx_signature *signature, size_t *count, given_input *given);

json_t *functions_json(fx_model *model);
void print_functions(const json_t *functions);

/* ---- json.c ---- */

/* JSON with the bare NaN, Infinity and -Infinity that Python writes. NULL on an error. */
json_t *parse_json(const char *text, size_t size, json_error_t *error);

/* Which of those three a value is, or NULL. */
const char *bare_word(const json_t *json);

/* ---- values.c ---- */

fx_tensor *tensor_from_json(const json_t *json, const fx_spec *spec);

/* In the widest dtype of a kind, for an input whose spec is not yet known. */
fx_tensor *untyped_tensor(const json_t *json, const char *name, fx_dtype kind);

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
