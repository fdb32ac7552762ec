/* The JSON that users give. Text in another encoding would reach a model as other words, so it is refused. */
#include <utf8proc.h>

#include "command.h"

static size_t utf8_length(fx_string text) {
    size_t at = 0;
    while (at < text.size) {
        const uint8_t *first = (const uint8_t *)text.data + at;
        const utf8proc_ssize_t width =
            *first < 0x80 ? 1 : utf8proc_iterate(first, (utf8proc_ssize_t)(text.size - at), &(int32_t){0});
        if (width < 0)
            break;
        at += (size_t)width;
    }
    return at;
}

const json_node *parse_json(workspace *space, fx_string text, json_fault *fault) {
    *fault = (json_fault){"a byte is not UTF-8", utf8_length(text)};
    if (fault->offset < text.size)
        return NULL;
    char *copy = allot(space, text.size + 1, 1);
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    return parse_nodes(space, copy, text.size, fault);
}

const json_node *string_node(const char *text) {
    json_node *node = NEW(&lasting, json_node, 1);
    *node = (json_node){NODE_STRING, (uint32_t)strlen(text), .text = text};
    return node;
}
