#include "tf/format/text_tokens.h"

#include <string.h>
#include <utf8proc.h>

#include "base/memory.h"

enum { MOST_SHOWN = 40 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* <ctype.h> would follow the host program's locale. */
static bool is_in_word(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '.';
}

static const char *past_word(const char *at) {
    bool number = is_digit(*at) || *at == '.';
    while (is_in_word(*at) || (number && (*at == '-' || *at == '+') && (at[-1] == 'e' || at[-1] == 'E')))
        at++;
    return at;
}

static const char *past_blanks(const char *at, const char *end) {
    for (bool comment = false; at < end; at++) {
        comment = *at == '#' || (comment && *at != '\n' && *at != '\r');
        if (!comment && *at != ' ' && (*at < '\t' || *at > '\r'))
            break;
    }
    return at;
}

/* The closing quote, or else the end of the line. */
static const char *end_of_string(const char *at, const char *end) {
    char quote = *at++;
    while (at < end && *at != quote && *at != '\n')
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    return at;
}

void fx_next_token(fx_tokens *in) {
    const char *at = in->at = past_blanks(in->at + in->length, in->end);
    if (at == in->end) {
        in->kind = FX_TOKEN_END;
    } else if (*at == '"' || *at == '\'') {
        const char *last = end_of_string(at, in->end);
        in->kind = *last == *at ? FX_TOKEN_STRING : FX_TOKEN_MARK;
        at = *last == *at ? last + 1 : at + 1;
    } else {
        in->kind = is_in_word(*at) ? FX_TOKEN_WORD : FX_TOKEN_MARK;
        at = is_in_word(*at) ? past_word(at) : at + 1;
    }
    in->length = (size_t)(at - in->at);
}

fx_tokens fx_tokens_of(fx_arena *arena, const char *path, const char *text, size_t size) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *begin = text + (strncmp(text, byte_order_mark, strlen(byte_order_mark)) ? 0 : strlen(byte_order_mark));
    fx_tokens in = {arena, path, begin, text + size, .at = begin};
    fx_next_token(&in);
    return in;
}

bool fx_take_mark(fx_tokens *in, char mark) {
    bool found = fx_at_mark(in, mark);
    if (found)
        fx_next_token(in);
    return found;
}

static const char *describe_token(const fx_tokens *in) {
    if (in->kind == FX_TOKEN_END)
        return "the end of the file. Is it cut off?";
    if (fx_at_mark(in, '"') || fx_at_mark(in, '\''))
        return "a string that its line does not close";
    size_t shown = 0;
    while (shown < in->length && shown < MOST_SHOWN && in->at[shown] >= ' ' && in->at[shown] <= '~')
        shown++;
    return shown ? fx_arena_format(in->arena, "`%.*s%s`", (int)shown, in->at, shown < in->length ? "..." : "")
                 : fx_arena_format(in->arena, "the byte 0x%02x", (unsigned char)*in->at);
}

void fx_refuse_token(const fx_tokens *in, const char *what) {
    size_t line = 1, column = 1;
    for (const char *at = in->begin; at < in->at; at++) {
        bool ends_line = *at == '\n' || (*at == '\r' && at[1] != '\n'), starts_character = (*at & 0xc0) != 0x80;
        line += ends_line;
        column = ends_line ? 1 : column + starts_character;
    }
    fx_raise(fx_fail(FX_INVALID_MODEL, "'%s', line %zu, column %zu: expected %s, but found %s", in->path, line, column,
                     what, describe_token(in)));
}

/* Reads from `least` to `most` digits. -1 if there are too few. */
static int64_t take_digits(const char **at, int base, int least, int most) {
    int64_t value = 0;
    int count = 0;
    for (; count < most; count++, ++*at) {
        int letter = (**at | 0x20) - 'a', digit = is_digit(**at) ? **at - '0' : letter >= 0 ? 10 + letter : base;
        if (digit >= base)
            break;
        value = value * base + digit;
    }
    return count < least ? -1 : value;
}

/* From the u of \u or \U. Two escapes in a row may be a UTF-16 surrogate pair. -1 if it is no character. */
static int64_t take_code_point(const char **at) {
    enum { HIGH = 0xd800, LOW = 0xdc00, SURROGATES = 0x400, FIRST_PAIRED = 0x10000, LAST = 0x10ffff };
    int digits = *(*at)++ == 'u' ? 4 : 8;
    int64_t point = take_digits(at, 16, digits, digits);
    if (point >= HIGH && point < LOW && !strncmp(*at, "\\u", 2)) {
        *at += 2;
        int64_t low = take_digits(at, 16, 4, 4) - LOW;
        return low >= 0 && low < SURROGATES ? FIRST_PAIRED + (point - HIGH) * SURROGATES + low : -1;
    }
    return point <= LAST ? point : -1;
}

/* From after the backslash. -1 if it is no byte. */
static int64_t take_escaped_byte(const char **at) {
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    if (is_digit(**at))
        return take_digits(at, 8, 1, 3);
    char letter = *(*at)++;
    if (letter == 'x' || letter == 'X')
        return take_digits(at, 16, 1, 2);
    const char *found = letter ? strchr(letters, letter) : NULL;
    return found ? meanings[found - letters] : -1;
}

size_t fx_unescape_token(const fx_tokens *in, uint8_t *bytes) {
    uint8_t *out = bytes;
    for (const char *at = in->at + 1, *end = in->at + in->length - 1; at < end;) {
        const char *start = at++;
        bool unicode = *start == '\\' && (*at == 'u' || *at == 'U');
        int64_t value = unicode ? take_code_point(&at) : *start == '\\' ? take_escaped_byte(&at) : (uint8_t)*start;
        if (value < 0 || (!unicode && value > UINT8_MAX)) {
            fx_tokens escape = *in;
            escape.at = start;
            escape.length = (size_t)fx_max(at - start, 2);
            fx_refuse_token(&escape, "a valid escape");
        }
        if (unicode)
            out += utf8proc_encode_char((int32_t)value, out);
        else
            *out++ = (uint8_t)value;
    }
    return (size_t)(out - bytes);
}
