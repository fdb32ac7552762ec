/* Making and passing on failures. Whoever holds a status that is not FX_OK returns it or frees it.
 *
 * Messages quote names and data from anywhere, so control characters, and bytes that are not UTF-8, are written as
 * \xNN. That includes line breaks, which only fx_add_line makes. */
#pragma once

#include <flexor/flexor.h>

#define FX_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define FX_TRY(call)                                                                                                   \
    do {                                                                                                               \
        fx_status tried_ = (call);                                                                                     \
        if (__builtin_expect(tried_ != FX_OK, 0))                                                                      \
            return tried_;                                                                                             \
    } while (0)

/* What the user calls a node. All the nodes that one node of a model becomes share it. */
typedef struct fx_origin {
    const char *op, *name;
    const fx_source_line *source; /* or NULL */
} fx_origin;

/* Tells apart failures that have one public code. Code goes by this and the origin, and never by a message. */
typedef enum fx_reason {
    FX_NO_REASON,
    FX_NOT_SET_UP,     /* a variable or table has no contents */
    FX_NO_SUCH_OUTPUT, /* of a node */
    FX_NO_SUCH_ENTRY,  /* in a file */
    FX_DAMAGED_FILE,
    FX_WRONG_FILE,
    FX_FOUND_LATE /* by work that was queued on a device, so it is not of the step that was running */
} fx_reason;

static inline bool fx_reason_names_file(fx_reason reason) {
    return reason == FX_NO_SUCH_ENTRY || reason == FX_DAMAGED_FILE || reason == FX_WRONG_FILE;
}

#define FX_FAILURE __attribute__((cold, returns_nonnull, warn_unused_result))

FX_FAILURE FX_PRINTF(2) fx_status fx_fail(fx_code code, const char *format, ...);

/* With no escapes: for the message of another status, or the caller's own. */
FX_FAILURE fx_status fx_fail_verbatim(fx_code code, const char *message);

/* The failure of an op on its inputs. */
#define fx_reject(...) fx_fail(FX_INVALID_ARGUMENT, __VA_ARGS__)

/* Needs no memory itself. */
FX_FAILURE fx_status fx_out_of_memory(void);

/* NULL for FX_OK. */
fx_status fx_status_copy(fx_status status);

/* Each changes one thing of a failure, consuming it. */
FX_FAILURE fx_status fx_because(fx_reason reason, fx_status status);
FX_FAILURE fx_status fx_with_code(fx_code code, fx_status status);

/* Gives a failure its origin, consuming it. Its message then starts "Op 'name': ", unless the node has no name, and
 * its last line is that of the source, if there is one. */
FX_FAILURE fx_status fx_at(const fx_origin *origin, fx_status status);

fx_reason fx_status_reason(fx_status status);
bool fx_status_is_at(fx_status status, const fx_origin *origin);

/* Puts "context: " before a failure's message, consuming the failure. */
FX_FAILURE FX_PRINTF(2) fx_status fx_in_context(fx_status status, const char *format, ...);

/* Adds an indented line to a failure's message, before that of its source, consuming the failure. */
FX_FAILURE FX_PRINTF(2) fx_status fx_add_line(fx_status status, const char *format, ...);
