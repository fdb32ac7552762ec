/* The reader of JSON, and the writer of its strings. Plain JSON must read as Jansson reads it. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "format/json.h"
#include "format/json_writer.h"
#include "harness.h"

enum { RULES = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES };

static workspace space;

static bool has_text(const json_t *plain, const json_node *string) {
    return json_string_length(plain) == string->size && !memcmp(json_string_value(plain), string->text, string->size);
}

static bool is_written_back(const json_node *string) {
    byte_buffer *out = new_buffer(&space);
    put_json_string(&space, out, node_string(string));
    json_t *plain = json_loadb(out->data, out->size, RULES, NULL);
    const bool same = plain && has_text(plain, string);
    json_decref(plain);
    return same;
}

static bool agrees(const json_node *ours, const json_t *plain) {
    bool same = true;
    size_t count = 0;
    switch (ours->kind) {
    case NODE_NULL: return json_is_null(plain);
    case NODE_BOOLEAN: return json_is_boolean(plain) && json_is_true(plain) == ours->integer;
    case NODE_INTEGER: return json_is_integer(plain) && json_integer_value(plain) == ours->integer;
    case NODE_REAL: return json_is_real(plain) && json_real_value(plain) == ours->real;
    case NODE_STRING: return json_is_string(plain) && has_text(plain, ours) && is_written_back(ours);
    case NODE_LIST:
        EACH_ITEM(item, ours)
            same &= agrees(item, json_array_get(plain, count++));
        return same && json_is_array(plain) && json_array_size(plain) == count && ours->size == count;
    case NODE_OBJECT:
        EACH_NAME(name, ours)
            same &= agrees(name + 1, json_object_getn(plain, name->text, name->size));
        return same && json_is_object(plain) && json_object_size(plain) == ours->size;
    default: return false;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = memcpy(NEW(&space, char, size + 1), data, size);
    json_fault fault;
    const json_node *ours = parse_nodes(&space, text, size, &fault);
    /* Jansson skips a NUL that follows a number. */
    json_t *plain = memchr(data, 0, size) ? NULL : json_loadb((const char *)data, size, RULES, NULL);
    if (ours ? plain && !agrees(ours, plain) : fault.offset > size || (plain && !strstr(fault.text, "deep")))
        abort();
    json_decref(plain);
    clear_workspace(&space);
    return 0;
}
