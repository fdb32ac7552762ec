#include "tstring.h"

#include <stdlib.h>
#include <string.h>

enum { KIND_BITS = 2, SMALL_CAPACITY = FX_TSTRING_BYTES - 2 };

/* Each kind starts with its size, whose low bits name the kind. */
typedef union {
    struct {
        uint8_t size;
        char text[SMALL_CAPACITY + 1];
    } small;
    struct {
        size_t size, capacity;
        char *text;
    } large;
    struct {
        uint32_t size, distance;
    } offset;
    struct {
        size_t size;
        const char *text;
    } view;
} layout;

_Static_assert(sizeof(layout) == FX_TSTRING_BYTES, "clients have the size compiled in");

static layout layout_of(const TF_TString *string) {
    layout parts;
    memcpy(&parts, string, sizeof parts);
    return parts;
}

FX_API TF_TString_Type TF_StringGetType(const TF_TString *string) {
    return (TF_TString_Type)(layout_of(string).small.size & ((1 << KIND_BITS) - 1));
}

fx_string fx_tstring_get(const TF_TString *string) {
    layout parts = layout_of(string);
    const char *start = (const char *)string;
    switch (TF_StringGetType(string)) {
    case TF_TSTR_SMALL: return (fx_string){start + offsetof(layout, small.text), parts.small.size >> KIND_BITS};
    case TF_TSTR_LARGE: return (fx_string){parts.large.text, parts.large.size >> KIND_BITS};
    case TF_TSTR_OFFSET: return (fx_string){start + parts.offset.distance, parts.offset.size >> KIND_BITS};
    default: return (fx_string){parts.view.text, parts.view.size >> KIND_BITS};
    }
}

static void replace(TF_TString *string, const layout *parts) {
    TF_StringDealloc(string);
    memcpy(string, parts, sizeof *parts);
}

bool fx_tstring_set(TF_TString *string, fx_string text) {
    layout parts = {.small = {(uint8_t)(text.size << KIND_BITS)}};
    char *copy = parts.small.text;
    if (text.size > SMALL_CAPACITY) {
        parts.large.size = text.size << KIND_BITS | TF_TSTR_LARGE;
        parts.large.capacity = text.size | 15;
        if (!(copy = parts.large.text = malloc(parts.large.capacity + 1)))
            return false;
    }
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = 0;
    replace(string, &parts);
    return true;
}

FX_API void TF_StringInit(TF_TString *string) {
    memset(string, 0, sizeof(layout));
}

FX_API void TF_StringDealloc(TF_TString *string) {
    if (TF_StringGetType(string) != TF_TSTR_LARGE)
        return;
    free(layout_of(string).large.text);
    TF_StringInit(string);
}

FX_API void TF_StringCopy(TF_TString *string, const char *text, size_t size) {
    fx_tstring_set(string, (fx_string){text, size});
}

FX_API void TF_StringAssignView(TF_TString *string, const char *text, size_t size) {
    replace(string, &(layout){.view = {size << KIND_BITS | TF_TSTR_VIEW, text}});
}

FX_API const char *TF_StringGetDataPointer(const TF_TString *string) {
    return fx_tstring_get(string).data;
}

FX_API size_t TF_StringGetSize(const TF_TString *string) {
    return fx_tstring_get(string).size;
}

FX_API size_t TF_StringGetCapacity(const TF_TString *string) {
    TF_TString_Type kind = TF_StringGetType(string);
    return kind == TF_TSTR_SMALL ? SMALL_CAPACITY : kind == TF_TSTR_LARGE ? layout_of(string).large.capacity : 0;
}
