#include "text_fields.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "bounds.h"

typedef struct {
    workspace *space;
    const char *at, *end;
    int line;
} cursor;

static _Noreturn void expected(const cursor *in, const char *what) {
    if (in->at == in->end)
        refuse(in->space, CODE_INVALID_ARGUMENT, "line %d: expected %s, but the file ends", in->line, what);
    refuse(in->space, CODE_INVALID_ARGUMENT, "line %d: expected %s, not '%.*s'", in->line, what,
           (int)strcspn(in->at, " \t\r\n"), in->at);
}

static char peek(cursor *in) {
    for (;; in->at++) {
        if (*in->at == '#')
            in->at += strcspn(in->at, "\n");
        if (!isspace((unsigned char)*in->at))
            return *in->at;
        in->line += *in->at == '\n';
    }
}

static bool take(cursor *in, char mark) {
    const bool found = peek(in) == mark;
    in->at += found;
    return found;
}

static const char *read_word(cursor *in, const char *what) {
    peek(in);
    const char *start = in->at;
    while (isalnum((unsigned char)*in->at) || (*in->at && strchr("_.+-", *in->at)))
        in->at++;
    if (in->at == start)
        expected(in, what);
    return text_in_space(in->space, "%.*s", (int)(in->at - start), start);
}

static long read_digits(cursor *in, int base, size_t most) {
    char digits[sizeof "0010ffff"] = "", *end;
    memcpy(digits, in->at, strnlen(in->at, most));
    const long value = isxdigit((unsigned char)*digits) ? strtol(digits, &end, base) : 0;
    if (!value || !utf8proc_codepoint_valid((utf8proc_int32_t)value))
        expected(in, "an escape such as \\n or \\x41");
    in->at += end - digits;
    return value;
}

/* Never more bytes than it reads. */
static char *read_escape(cursor *in, char *out) {
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    const char letter = *in->at, *plain = letter ? strchr(letters, letter) : NULL;
    in->at += plain || (letter && strchr("xuU", letter));
    if (letter == 'u' || letter == 'U')
        return out + utf8proc_encode_char((int32_t)read_digits(in, 16, letter == 'u' ? 4 : 8), (uint8_t *)out);
    *out = (char)(plain ? meanings[plain - letters] : letter == 'x' ? read_digits(in, 16, 2) : read_digits(in, 8, 3));
    return out + 1;
}

/* Strings that follow one another are one. */
static const char *read_strings(cursor *in) {
    const char *whole = "";
    for (char quote; (quote = peek(in)) == '"' || quote == '\'';) {
        const size_t earlier = strlen(whole);
        size_t length = 1;
        while (in->at[length] && in->at[length] != '\n' && in->at[length] != quote)
            length += in->at[length] == '\\' && in->at[length + 1] ? 2 : 1;
        if (in->at[length] != quote)
            expected(in, "a string that ends on its line");
        char *text = allot(in->space, earlier + length, 1), *out = mempcpy(text, whole, earlier);
        for (const char *last = in->at++ + length; in->at < last;)
            if ((*out = *in->at++) == '\\')
                out = read_escape(in, out);
            else
                out++;
        *out = '\0';
        in->at++;
        whole = text;
    }
    return whole;
}

static const text_field *read_fields(cursor *in, char closing, int depth);

static text_field *read_value(cursor *in, const char *name, bool after_colon, int depth) {
    const char first = peek(in);
    text_field *field = NEW(in->space, text_field, 1);
    *field = (text_field){.name = name, .text = "", .line = in->line};
    if (take(in, '{') || take(in, '<')) {
        field->kind = MESSAGE_FIELD;
        field->fields = read_fields(in, first == '{' ? '}' : '>', depth + 1);
    } else if (!after_colon) {
        expected(in, "':' or '{'");
    } else if (first == '"' || first == '\'') {
        field->kind = STRING_FIELD;
        field->text = read_strings(in);
    } else {
        field->text = read_word(in, "a value");
    }
    return field;
}

static const text_field *read_fields(cursor *in, char closing, int depth) {
    if (depth > MOST_CONFIG_DEPTH)
        refuse(in->space, CODE_INVALID_ARGUMENT, "line %d: messages are over %d deep", in->line, MOST_CONFIG_DEPTH);
    text_field before = {0}, *last = &before;
    while (closing ? !take(in, closing) : peek(in) != '\0') {
        const char *name = read_word(in, closing ? "a field's name or a closing bracket" : "a field's name");
        const bool colon = take(in, ':'), is_list = take(in, '[');
        for (bool more = !is_list || !take(in, ']'); more;) {
            text_field *field = read_value(in, name, colon, depth);
            last->next = field;
            last = field;
            more = is_list && !take(in, ']');
            if (more && !take(in, ','))
                expected(in, "',' or ']'");
        }
        if (!take(in, ','))
            take(in, ';');
    }
    return before.next;
}

const text_field *parse_fields(workspace *space, const char *text, size_t size) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strlen(text) != size)
        refuse(space, CODE_INVALID_ARGUMENT, "it is binary or UTF-16. Save it as UTF-8, in protobuf's text format");
    cursor in = {space, text, text + size, 1};
    if (!strncmp(text, byte_order_mark, strlen(byte_order_mark)))
        in.at += strlen(byte_order_mark);
    text_field *whole = NEW(space, text_field, 1);
    *whole = (text_field){NULL, read_fields(&in, 0, 0), "the file", "", MESSAGE_FIELD, 1};
    return whole;
}
