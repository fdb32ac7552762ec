#include "base/attempt.h"

typedef struct {
    fx_arena scratch, *owner;
    void (*body)(fx_arena *, void *);
    void *context;
} attempt;

static void clear(void *arena) {
    fx_arena_clear(arena);
}

static void run(void *context) {
    attempt *work = context;
    work->body(&work->scratch, work->context);
    fx_arena *kept = fx_arena_copy(work->owner, &work->scratch, sizeof *kept);
    work->scratch = (fx_arena){0};
    fx_arena_own(work->owner, clear, kept);
}

fx_status fx_attempt(fx_arena *owner, void (*body)(fx_arena *, void *), void *context) {
    attempt work = {.owner = owner, .body = body, .context = context};
    fx_status status = fx_guard(run, &work);
    fx_arena_clear(&work.scratch);
    return status;
}
