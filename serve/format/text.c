#include "text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

bool steers_terminal(int32_t point) {
    return utf8proc_category(point) == UTF8PROC_CATEGORY_CC || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

char *escape_bytes(fx_string bytes, bool keep_controls, size_t *length) {
    char *text = malloc(4 * bytes.size + 1), *end = text;
    if (!text)
        return NULL;
    for (size_t at = 0; at < bytes.size;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t width =
            utf8proc_iterate((const uint8_t *)bytes.data + at, (utf8proc_ssize_t)(bytes.size - at), &point);
        if (width > 0 && (keep_controls || !steers_terminal(point))) {
            end = mempcpy(end, bytes.data + at, (size_t)width);
            at += (size_t)width;
        } else {
            end += sprintf(end, "\\x%02x", (uint8_t)bytes.data[at++]);
        }
    }
    *end = '\0';
    *length = (size_t)(end - text);
    return text;
}

size_t parse_byte_count(const char *text) {
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    bytes *= (double)(INT64_C(1) << (unit ? 10 * (unit - units + 1) : 0));
    return end[unit != NULL] || !(bytes >= 1 && bytes < 0x1p63) ? 0 : (size_t)bytes;
}
