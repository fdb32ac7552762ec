/* The tokens of protobuf's text format. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef enum fx_token_kind {
    FX_TOKEN_END,
    FX_TOKEN_WORD, /* a name, or a number without its sign */
    FX_TOKEN_STRING,
    FX_TOKEN_MARK /* any other byte */
} fx_token_kind;

typedef struct fx_tokens {
    fx_arena *arena;
    const char *path, *begin, *end;
    /* The current token. A string's includes its quotes; the quote of one that is never closed is a mark. */
    fx_token_kind kind;
    const char *at;
    size_t length;
} fx_tokens;

/* Starts at the first token of a text that a NUL follows. */
fx_tokens fx_tokens_of(fx_arena *arena, const char *path, const char *text, size_t size);
void fx_next_token(fx_tokens *in);

static inline bool fx_at_mark(const fx_tokens *in, char mark) {
    return in->kind == FX_TOKEN_MARK && *in->at == mark;
}

/* Moves past the current token if it is this mark. */
bool fx_take_mark(fx_tokens *in, char mark);

/* Stores the bytes of the current string, which are fewer than the token's, and returns their number. May raise. */
size_t fx_unescape_token(const fx_tokens *in, uint8_t *bytes);

/* Raises "expected WHAT", and the current token's line, column and text. */
_Noreturn void fx_refuse_token(const fx_tokens *in, const char *what);
