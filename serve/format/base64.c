#include "base64.h"

#include <ctype.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* Each digit's value plus one. */
static const uint8_t places[256] = {
    ['A'] = 1,  ['B'] = 2,  ['C'] = 3,  ['D'] = 4,  ['E'] = 5,  ['F'] = 6,  ['G'] = 7,  ['H'] = 8,  ['I'] = 9,
    ['J'] = 10, ['K'] = 11, ['L'] = 12, ['M'] = 13, ['N'] = 14, ['O'] = 15, ['P'] = 16, ['Q'] = 17, ['R'] = 18,
    ['S'] = 19, ['T'] = 20, ['U'] = 21, ['V'] = 22, ['W'] = 23, ['X'] = 24, ['Y'] = 25, ['Z'] = 26, ['a'] = 27,
    ['b'] = 28, ['c'] = 29, ['d'] = 30, ['e'] = 31, ['f'] = 32, ['g'] = 33, ['h'] = 34, ['i'] = 35, ['j'] = 36,
    ['k'] = 37, ['l'] = 38, ['m'] = 39, ['n'] = 40, ['o'] = 41, ['p'] = 42, ['q'] = 43, ['r'] = 44, ['s'] = 45,
    ['t'] = 46, ['u'] = 47, ['v'] = 48, ['w'] = 49, ['x'] = 50, ['y'] = 51, ['z'] = 52, ['0'] = 53, ['1'] = 54,
    ['2'] = 55, ['3'] = 56, ['4'] = 57, ['5'] = 58, ['6'] = 59, ['7'] = 60, ['8'] = 61, ['9'] = 62, ['+'] = 63,
    ['/'] = 64, ['-'] = 63, ['_'] = 64};

bool is_base64(const json_node *node) {
    const json_node *text = node->size == 1 ? find_member(node, "b64") : NULL;
    return text && text->kind == NODE_STRING;
}

/* Negative for a byte that is no digit, and so is any group of digits that has one. */
static int32_t digit_at(const char *text, int shift) {
    return (places[(uint8_t)*text] - 1) * (1 << shift);
}

bool decode_base64(workspace *space, const json_node *object, fx_string *bytes) {
    const json_node *string = object + 2;
    const char *at = string->text, *end = at + string->size;
    char *start = allot(space, string->size / 4 + 1, 3), *out = start;
    uint32_t bits = 0;
    int held = 0;
    bool padded = false;
    while (at < end) {
        const int32_t group = held || padded || end - at < 4
                                  ? -1
                                  : digit_at(at, 18) | digit_at(at + 1, 12) | digit_at(at + 2, 6) | digit_at(at + 3, 0);
        if (group >= 0) {
            for (int shift = 16; shift >= 0; shift -= 8)
                *out++ = (char)(group >> shift);
            at += 4;
            continue;
        }
        const int32_t digit = digit_at(at, 0);
        if (digit >= 0 && !padded) {
            bits = bits << 6 | (uint32_t)digit;
            held += 6;
            if (held >= 8)
                *out++ = (char)(bits >> (held -= 8));
        } else if (held && (*at == '=' || *at == '.')) { /* Serving pads with either */
            padded = true;
        } else if (!isspace((unsigned char)*at)) {
            return false;
        }
        at++;
    }
    *bytes = (fx_string){start, (size_t)(out - start)};
    return held != 6;
}

void put_base64_digits(workspace *space, byte_buffer *out, fx_string bytes) {
    const size_t size = (bytes.size + 2) / 3 * 4;
    char *room = reserve(space, out, size);
    for (size_t at = 0; at < bytes.size; at += 3) {
        const size_t left = bytes.size - at;
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < left ? (uint8_t)bytes.data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *room++ = i <= left ? alphabet[group >> (18 - 6 * i) & 63] : '=';
    }
    out->size += size;
}

void put_base64(workspace *space, byte_buffer *out, fx_string bytes) {
    put_text(space, out, "{\"b64\": \"");
    put_base64_digits(space, out, bytes);
    put_text(space, out, "\"}");
}
