#include "json.h"

#include <inttypes.h>
#include <string.h>

#include "json_shim.h"
#include "json_writer.h"

enum { MOST_ECHOED_BYTES = 60 };

static bool precedes_node(char byte) {
    return (byte == ',') | (byte == ':') | (byte == '[') | (byte == '{');
}

/* No fewer than the text has, so that the reader never has to stop for memory. */
static size_t most_nodes(const char *text, size_t size) {
    enum { BLOCK = 32 }; /* a loop of fixed length is vectorised */
    size_t count = 1, at = 0;
    for (; at + BLOCK <= size; at += BLOCK) {
        uint8_t in_block = 0;
        for (size_t i = 0; i < BLOCK; i++)
            in_block += precedes_node(text[at + i]);
        count += in_block;
    }
    for (; at < size; at++)
        count += precedes_node(text[at]);
    /* Strings may be full of commas. A node takes two bytes, but for lists that are still open. */
    const size_t by_size = size / 2 + MOST_JSON_DEPTH + 1;
    return count < by_size ? count : by_size;
}

const json_node *parse_nodes(workspace *space, char *text, size_t size, json_fault *fault) {
    if (size > UINT32_MAX)
        refuse(space, CODE_RESOURCE_EXHAUSTED, "the JSON is over the limit of 4 GiB");
    const size_t mark = strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3;
    json_node *nodes = allot(space, most_nodes(text, size), sizeof *nodes);
    if (fill_nodes(text + mark, size - mark, nodes, fault))
        return nodes;
    fault->offset += mark;
    return NULL;
}

const json_node *find_member(const json_node *object, const char *name) {
    if (object->kind != NODE_OBJECT)
        return NULL;
    const size_t size = strlen(name);
    EACH_NAME(own, object)
        if (own->size == size && !memcmp(own->text, name, size))
            return own + 1;
    return NULL;
}

const char *brief_text(workspace *space, const json_node *string) {
    if (string->size <= MOST_ECHOED_BYTES)
        return string->text;
    return text_in_space(space, "%.*s...", MOST_ECHOED_BYTES, string->text);
}

const char *describe_node(workspace *space, const json_node *node) {
    char digits[MOST_NUMBER_BYTES];
    switch (node->kind) {
    case NODE_NULL: return "null";
    case NODE_BOOLEAN: return node->integer ? "true" : "false";
    case NODE_INTEGER: return text_in_space(space, "%" PRId64, node->integer);
    case NODE_UNSIGNED: return text_in_space(space, "%" PRIu64, node->natural);
    case NODE_REAL: return text_in_space(space, "%.*s", (int)(spell_real(digits, node->real, false) - digits), digits);
    case NODE_STRING: return text_in_space(space, "\"%s\"", brief_text(space, node));
    case NODE_LIST: return "a list";
    default: return "an object";
    }
}
