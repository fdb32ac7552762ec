#include "gzip.h"

#include <limits.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum { EITHER_HEADER = MAX_WBITS + 32 };

struct inflater {
    z_stream stream;
    bool is_whole; /* the last member has ended, and no other has begun */
    const char *fault;
};

static void end_inflater(void *state) {
    inflateEnd(&((inflater *)state)->stream);
}

inflater *new_inflater(workspace *space) {
    inflater *state = NEW(space, inflater, 1);
    if (inflateInit2(&state->stream, EITHER_HEADER) != Z_OK)
        refuse(space, CODE_RESOURCE_EXHAUSTED, "out of memory");
    defer(space, end_inflater, state);
    return state;
}

static uInt clamped(size_t size) {
    return size < UINT_MAX ? (uInt)size : UINT_MAX;
}

size_t inflate_some(inflater *state, fx_string *packed, char *out, size_t room) {
    z_stream *stream = &state->stream;
    stream->next_out = (Bytef *)out;
    stream->avail_out = clamped(room);
    while (stream->avail_out && !state->fault) {
        /* Tapes and some writers pad a file with zeros. */
        for (; state->is_whole && packed->size && !*packed->data; packed->size--)
            packed->data++;
        if (state->is_whole && !packed->size)
            break;
        stream->next_in = (const Bytef *)packed->data;
        stream->avail_in = clamped(packed->size);
        const int result = inflate(stream, Z_NO_FLUSH);
        packed->size -= (size_t)((const char *)stream->next_in - packed->data);
        packed->data = (const char *)stream->next_in;
        state->is_whole = result == Z_STREAM_END;
        if (state->is_whole)
            inflateReset(stream);
        else if (result == Z_BUF_ERROR)
            break;
        else if (result != Z_OK)
            state->fault = stream->msg ? stream->msg : zError(result);
    }
    return (size_t)((char *)stream->next_out - out);
}

const char *inflater_fault(const inflater *state, bool at_end) {
    if (state->fault)
        return strcmp(state->fault, "incorrect data check") ? state->fault : "its checksum is wrong";
    return at_end && !state->is_whole ? "it is truncated" : NULL;
}

/* Returns the whole size. If that is over `room`, then `out` was only scratch space. */
static size_t inflate_all(workspace *space, fx_string packed, size_t limit, char *out, size_t room) {
    inflater *state = new_inflater(space);
    size_t total = 0;
    for (size_t size; (size = inflate_some(state, &packed, out + total % room, room - total % room));)
        if ((total += size) > limit)
            refuse(space, CODE_RESOURCE_EXHAUSTED, "the gzip data unpacks to more than the limit of %zu bytes", limit);
    const char *fault = inflater_fault(state, true);
    if (fault)
        refuse(space, CODE_INVALID_ARGUMENT, "the gzip data is damaged: %s", fault);
    return total;
}

char *decompress(workspace *space, fx_string packed, size_t limit, size_t *size) {
    /* Most JSON fits this guess. The rest is measured before it gets its memory, and so is unpacked twice. */
    enum { USUAL_RATIO = 5, LEAST_ROOM = 16384 };
    const size_t guess = USUAL_RATIO * packed.size + LEAST_ROOM, room = (guess < limit ? guess : limit) + 1;
    char *text = allot(space, room, 1);
    *size = inflate_all(space, packed, limit, text, room);
    if (*size >= room) {
        text = allot(space, *size + 1, 1);
        inflate_all(space, packed, limit, text, *size + 1);
    }
    text[*size] = '\0';
    return text;
}
