#include "text_blocks.h"

#include <stdio.h>
#include <string.h>

static const char *next_line(const char *line) {
    const char *end = strchrnul(line, '\n');
    return end + (*end != 0);
}

char *fx_compat_quote_blocks(fx_arena *arena, const char *text) {
    /* At worst, each byte becomes an octal escape. */
    char *plain = FX_NEW(arena, char, 4 * strlen(text) + 1), *out = plain;
    while (*text) {
        const char *colon = text + strcspn(text, ":\n"), *after = next_line(text);
        const char *mark = *colon == ':' ? colon + 1 + strspn(colon + 1, " ") : "";
        if (strncmp(mark, "<<", 2) != 0) {
            out = mempcpy(out, text, (size_t)(after - text));
            text = after;
            continue;
        }
        mark += 2;
        const size_t mark_length = strcspn(mark, "\n");
        const char *last = after;
        while (*last && strncmp(last, mark, mark_length) != 0)
            last = next_line(last);
        if (!*last)
            fx_raise(fx_reject("no line ends the string that starts with <<%.*s", (int)mark_length, mark));
        out = stpcpy(mempcpy(out, text, (size_t)(colon - text)), ": \"");
        for (; after < last - 1; after++)
            out += sprintf(out, strchr("\n\"\\", *after) ? "\\%03o" : "%c", *after);
        *out++ = '"';
        text = last + mark_length;
    }
    return plain;
}
