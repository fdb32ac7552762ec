/* Messages, and text from models and users made safe to show. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

workspace lasting;

void *have(void *memory) {
    if (!memory) {
        fputs("flexor: out of memory\n", stderr);
        exit(EXIT_FAULT);
    }
    return memory;
}

static char *format_list(const char *format, va_list arguments) {
    char *text;
    return have(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *formatted(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

void quit_saying(int status, const char *message) {
    fflush(stdout);
    fprintf(stderr, "flexor: %s\n", message);
    exit(status);
}

void quit(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = format_list(format, arguments);
    va_end(arguments);
    quit_saying(status, harmless(message));
}

void must(fx_status status) {
    if (status)
        quit_saying(EXIT_FAULT, fx_status_message(status));
}

void must_at(const char *place, fx_status status) {
    if (status)
        quit_saying(EXIT_FAULT, formatted("%s: %s", harmless(place), fx_status_message(status)));
}

void add_word(words *list, const char *word) {
    list->items = have(realloc((void *)list->items, (list->count + 1) * sizeof *list->items));
    list->items[list->count++] = word;
}

void add_words(words *list, const char *separated_by_commas) {
    char *rest = formatted("%s", separated_by_commas);
    list->items = list->items ? list->items : have(malloc(sizeof *list->items));
    for (char *word; *separated_by_commas && (word = strsep(&rest, ","));) {
        word += strspn(word, " ");
        for (size_t end = strlen(word); end && word[end - 1] == ' ';)
            word[--end] = '\0';
        if (*word || rest || !list->count) /* a last comma is allowed, as in (3,) */
            add_word(list, word);
    }
}

bool has_ending(const char *text, const char *ending) {
    return strlen(text) >= strlen(ending) && !strcasecmp(text + strlen(text) - strlen(ending), ending);
}

char *harmless_bytes(const char *bytes, size_t size) {
    return have(escape_bytes((fx_string){bytes, size}, false, &(size_t){0}));
}

char *harmless(const char *text) {
    return harmless_bytes(text, strlen(text));
}

json_t *json_bytes(const char *bytes, size_t size) {
    char *text = have(escape_bytes((fx_string){bytes, size}, true, &size));
    json_t *json = have(json_stringn(text, size));
    free(text);
    return json;
}

json_t *json_text(const char *text) {
    return text ? json_bytes(text, strlen(text)) : json_null();
}

void print_json(json_t *json) {
    json_dumpf(have(json), stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(json);
}

char *shape_text(const fx_spec *spec) {
    if (fx_spec_rank(spec) < 0)
        return "unknown";
    char *text = "[";
    for (int axis = 0; axis < fx_spec_rank(spec); axis++)
        text = formatted("%s%s%s", text, axis ? ", " : "", fx_formula_text(fx_spec_size(spec, axis)));
    return harmless(formatted("%s]", text));
}

json_t *spec_json(const fx_spec *spec) {
    json_t *shape = fx_spec_rank(spec) < 0 ? json_null() : have(json_array());
    for (int axis = 0; axis < fx_spec_rank(spec); axis++) {
        const fx_formula *size = fx_spec_size(spec, axis);
        int64_t number;
        json_array_append_new(shape, fx_formula_value(size, &number) ? json_integer(number)
                                                                     : json_text(fx_formula_text(size)));
    }
    return have(json_pack("{sossso}", "name", json_text(fx_spec_name(spec)), "dtype",
                          fx_dtype_name(fx_spec_dtype(spec)), "shape", shape));
}
