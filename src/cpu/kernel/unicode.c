#include "cpu/kernel/unicode.h"

#include <utf8proc.h>

enum { BYTE_ORDER_MARK = 0xfeff, FIRST_PAIRED = 0x10000, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00 };

static uint32_t unit_at(fx_string text, size_t at, size_t size, bool little) {
    uint32_t unit = 0;
    for (size_t i = 0; i < size; i++)
        unit = unit << 8 | (uint8_t)text.data[at + (little ? size - 1 - i : i)];
    return unit;
}

size_t fx_settle_encoding(fx_encoding *encoding, fx_string text) {
    if (*encoding != FX_UTF16 && *encoding != FX_UTF32)
        return 0;
    size_t size = *encoding == FX_UTF16 ? 2 : 4;
    bool little = text.size >= size && unit_at(text, 0, size, true) == BYTE_ORDER_MARK;
    *encoding = size == 2 ? (little ? FX_UTF16_LITTLE : FX_UTF16_BIG) : (little ? FX_UTF32_LITTLE : FX_UTF32_BIG);
    return text.size >= size && unit_at(text, 0, size, little) == BYTE_ORDER_MARK ? size : 0;
}

/* utf8proc does not tell how far a malformed sequence goes. */
static int32_t decode_utf8(fx_string text, size_t *at) {
    const uint8_t lead = (uint8_t)text.data[(*at)++];
    if (lead < 0xc2 || lead > 0xf4)
        return lead < 0x80 ? lead : FX_MALFORMED;
    int more = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    int32_t code = lead & (0x3f >> more);
    /* The second byte rules out overlong forms, surrogates, and what is past the last code point. */
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (; more--; low = 0x80, high = 0xbf) {
        if (*at == text.size || (uint8_t)text.data[*at] < low || (uint8_t)text.data[*at] > high)
            return FX_MALFORMED;
        code = code << 6 | (text.data[(*at)++] & 0x3f);
    }
    return code;
}

static int32_t decode_units(fx_string text, size_t *at, size_t size, bool little) {
    const size_t left = text.size - *at;
    const uint32_t unit = left < size ? 0 : unit_at(text, *at, size, little);
    const bool starts_pair = size == 2 && unit >> 10 == HIGH_SURROGATE >> 10;
    if (left < (starts_pair ? 4 : size)) {
        *at = text.size;
        return FX_MALFORMED;
    }
    *at += size;
    const uint32_t next = starts_pair ? unit_at(text, *at, size, little) : 0;
    if (next >> 10 != LOW_SURROGATE >> 10)
        return unit > FX_LAST_CODE_POINT || fx_is_surrogate((int32_t)unit) ? FX_MALFORMED : (int32_t)unit;
    *at += size;
    return (int32_t)(FIRST_PAIRED + ((unit & 0x3ff) << 10 | (next & 0x3ff)));
}

int32_t fx_decode_character(fx_encoding encoding, fx_string text, size_t *at) {
    if (encoding == FX_UTF8)
        return decode_utf8(text, at);
    if (encoding == FX_ASCII || encoding == FX_LATIN1) {
        uint8_t byte = (uint8_t)text.data[(*at)++];
        return byte < 0x80 || encoding == FX_LATIN1 ? byte : FX_MALFORMED;
    }
    return decode_units(text, at, encoding == FX_UTF16_BIG || encoding == FX_UTF16_LITTLE ? 2 : 4,
                        encoding == FX_UTF16_LITTLE || encoding == FX_UTF32_LITTLE);
}

static void add_unit(fx_spool *out, int32_t unit, int size) {
    while (size--)
        fx_spool_add_char(out, (char)(unit >> 8 * size));
}

void fx_encode_character(fx_encoding encoding, int32_t code, fx_spool *out) {
    uint8_t bytes[4];
    if (encoding == FX_UTF8) {
        code = fx_is_surrogate(code) ? FX_REPLACEMENT_CHARACTER : code;
        fx_spool_add(out, bytes, (size_t)utf8proc_encode_char(code, bytes));
    } else if (encoding == FX_UTF16_BIG && code >= FIRST_PAIRED) {
        add_unit(out, HIGH_SURROGATE | (code - FIRST_PAIRED) >> 10, 2);
        add_unit(out, LOW_SURROGATE | (code & 0x3ff), 2);
    } else {
        add_unit(out, code, encoding == FX_UTF16_BIG ? 2 : 4);
    }
}

/* Cased, though neither their category nor a mapping says so: ordinal indicators, and capitals in squares and discs. */
static bool is_cased_symbol(int32_t code) {
    return code == 0xaa || code == 0xba || (code >= 0x1f130 && code <= 0x1f149) ||
           (code >= 0x1f150 && code <= 0x1f169) || (code >= 0x1f170 && code <= 0x1f189);
}

static bool is_cased(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT) || utf8proc_tolower(code) != code ||
           utf8proc_toupper(code) != code || is_cased_symbol(code);
}

/* Marks and modifiers, and the punctuation that may stand inside a word. */
static bool case_ignores(int32_t code) {
    static const int32_t inside_words[] = {'\'',   '.',    ':',    0xb7,   0x387,  0x55f,  0x5f4,  0x2018, 0x2019,
                                           0x2024, 0x2027, 0xfe13, 0xfe52, 0xfe55, 0xff07, 0xff0e, 0xff1a};
    for (size_t i = 0; i < sizeof inside_words / sizeof *inside_words; i++)
        if (code == inside_words[i])
            return true;
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME || category == UTF8PROC_CATEGORY_CF ||
           category == UTF8PROC_CATEGORY_LM || category == UTF8PROC_CATEGORY_SK;
}

static int32_t next_character(fx_string text, size_t *at) {
    int32_t code = decode_utf8(text, at);
    return code == FX_MALFORMED ? FX_REPLACEMENT_CHARACTER : code;
}

static bool word_goes_on(fx_string text, size_t at) {
    while (at < text.size) {
        int32_t code = next_character(text, &at);
        if (!case_ignores(code))
            return is_cased(code);
    }
    return false;
}

/* The letters whose other case is several letters are those that fold to several. Returns how many. */
static int expand(int32_t code, bool upper, int32_t letters[3]) {
    enum { DOTTED_CAPITAL_I = 0x130 };
    bool may_expand = upper ? utf8proc_category(code) != UTF8PROC_CATEGORY_LU : code == DOTTED_CAPITAL_I;
    int count = may_expand ? (int)utf8proc_decompose_char(code, letters, 3, UTF8PROC_CASEFOLD, NULL) : 1;
    if (count > 1 && count <= 3)
        return count;
    letters[0] = code;
    return 1;
}

void fx_change_case(fx_string text, bool upper, fx_spool *out) {
    enum { CAPITAL_SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2 };
    bool in_word = false;
    for (size_t at = 0; at < text.size;) {
        int32_t code = next_character(text, &at), letters[3];
        if (!upper && code == CAPITAL_SIGMA && in_word && !word_goes_on(text, at))
            code = FINAL_SIGMA;
        for (int i = 0, count = expand(code, upper, letters); i < count; i++)
            fx_encode_character(FX_UTF8, (upper ? utf8proc_toupper : utf8proc_tolower)(letters[i]), out);
        in_word = !upper && (case_ignores(code) ? in_word : is_cased(code));
    }
}
