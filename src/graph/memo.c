#include "graph/memo.h"

#include "base/lock.h"

struct fx_memo {
    pthread_mutex_t mutex;
    int64_t key;
    fx_buffer *held;
};

static void free_memo(void *object) {
    fx_memo *memo = object;
    fx_buffer_release(memo->held, NULL);
    pthread_mutex_destroy(&memo->mutex);
}

fx_memo *fx_memo_new(fx_arena *arena) {
    fx_memo *memo = FX_NEW(arena, fx_memo, 1);
    pthread_mutex_init(&memo->mutex, NULL);
    fx_arena_own(arena, free_memo, memo);
    return memo;
}

fx_status fx_memo_get(fx_memo *memo, int64_t key, fx_status (*make)(const fx_call *call, fx_buffer **made),
                      const fx_call *call, fx_buffer **held) {
    fx_status status = FX_OK;
    fx_lock(&memo->mutex);
    if (!memo->held || memo->key != key) {
        fx_buffer_release(memo->held, NULL);
        memo->held = NULL;
        memo->key = key;
        status = make(call, &memo->held);
    }
    fx_buffer_retain(*held = memo->held);
    fx_unlock(&memo->mutex);
    return status;
}
