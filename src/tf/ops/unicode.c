/* Decoding and encoding Unicode. */
#include "ops/unicode.h"

#include <inttypes.h>

#include "ops/ragged.h"
#include "tf/ops/text.h"

/* Names are compared by their letters and digits alone, in any case. */
static fx_encoding input_encoding(fx_builder *b, const fx_tf_node *n) {
    static const struct {
        const char *name;
        fx_encoding encoding;
    } known[] = {
        {"utf8", FX_UTF8},     {"utf16", FX_UTF16},       {"utf16be", FX_UTF16_BIG},    {"utf16le", FX_UTF16_LITTLE},
        {"utf32", FX_UTF32},   {"utf32be", FX_UTF32_BIG}, {"utf32le", FX_UTF32_LITTLE}, {"ascii", FX_ASCII},
        {"usascii", FX_ASCII}, {"latin1", FX_LATIN1},     {"iso88591", FX_LATIN1}};
    const char *name = fx_tf_text(n, "input_encoding");
    char *bare = FX_NEW(b->arena, char, strlen(name) + 1), *end = bare;
    for (const char *at = name; *at; at++)
        if (!strchr("-_ ", *at))
            *end++ = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    for (size_t i = 0; i < FX_COUNT(known); i++)
        if (!strcmp(bare, known[i].name))
            return known[i].encoding;
    fx_build_fail(b, FX_UNSUPPORTED, "the encoding '%s' is not supported; UTF-8, -16, -32, ASCII and Latin-1 are",
                  name);
}

static fx_encoding output_encoding(const fx_tf_node *n) {
    return fx_tf_choice(n, "output_encoding", "UTF-8 UTF-16-BE UTF-32-BE");
}

static fx_coding coding(fx_builder *b, const fx_tf_node *n, fx_encoding encoding, bool picky) {
    const int64_t replacement = fx_tf_int(n, "replacement_char");
    if (replacement < 0 || replacement > FX_LAST_CODE_POINT)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the replacement %" PRId64 " is not a code point", replacement);
    return (fx_coding){encoding, fx_tf_choice(n, "errors", "strict replace ignore"), (int32_t)replacement, picky};
}

static fx_coding decoding(fx_builder *b, const fx_tf_node *n) {
    return coding(b, n, input_encoding(b, n), fx_tf_bool(n, "replace_control_characters"));
}

static fx_value *decode(fx_builder *b, fx_tf_node *n) {
    fx_value *starts = NULL;
    fx_rows codes = op_decode_unicode(b, n->in[0], decoding(b, n), n->op->variant ? &starts : NULL);
    fx_value *splits = op_splits_of_lengths(b, codes.lengths, fx_tf_dtype(n, "Tsplits"));
    return fx_tf_give(n, starts ? 3 : 2, (fx_value *[]){splits, codes.values, starts});
}

static fx_value *encode(fx_builder *b, fx_tf_node *n) {
    return op_encode_unicode(b, fx_tf_split_rows(b, n->in[0], n->in[1]), coding(b, n, output_encoding(n), true));
}

static fx_value *transcode(fx_builder *b, fx_tf_node *n) {
    fx_coding how = decoding(b, n);
    how.on_error = how.on_error == FX_REFUSE_ERRORS ? FX_REFUSE_CONTROLS_TOO : how.on_error;
    fx_value *flat = op_encode_unicode(b, op_decode_unicode(b, n->in[0], how, NULL), (fx_coding){output_encoding(n)});
    return op_reshape(b, flat, FX_VALUES(op_shape(b, n->in[0], FX_INT64)));
}

static fx_tf_defaults decode_defaults = {STRING("errors", "replace"),
                                         INT("replacement_char", 65533),
                                         BOOL("replace_control_characters", false),
                                         DTYPE("Tsplits", FX_INT64),
                                         {0}};

const fx_tf_op fx_tf_unicode_ops[] = {
    {"UnicodeDecode", decode, 1, false, .defaults = decode_defaults, .ports = PORTS({"row_splits"}, {"char_values"})},
    {"UnicodeDecodeWithOffsets", decode, 1, true, .defaults = decode_defaults,
     .ports = PORTS({"row_splits"}, {"char_values"}, {"char_to_byte_starts"})},
    {"UnicodeEncode", encode, 2, .defaults = DEFAULTS(STRING("errors", "replace"), INT("replacement_char", 65533))},
    {"UnicodeTranscode", transcode, 1,
     .defaults = DEFAULTS(STRING("errors", "replace"), INT("replacement_char", 65533),
                          BOOL("replace_control_characters", false))},
    {0},
};
