/* Listeners, which get what PrintV2 would print. None is ever removed. */
#include <string.h>

#include "cpu/cpu.h"
#include "status.h"

typedef struct listener {
    void (*hear)(const char *text);
    _Atomic(struct listener *) next;
} listener;

static _Atomic(listener *) listeners;

static fx_status tell_listeners(fx_string message, const char *end) {
    const size_t end_size = strlen(end) + 1;
    char *text = fx_allocate(message.size + end_size);
    if (!text)
        return fx_out_of_memory();
    if (message.size)
        memcpy(text, message.data, message.size);
    memcpy(text + message.size, end, end_size);
    for (const listener *each = listeners; each; each = each->next)
        each->hear(text);
    fx_free(text);
    return FX_OK;
}

FX_API void TF_RegisterLogListener(void (*hear)(const char *text)) {
    listener *added = fx_allocate_zeroed(1, sizeof *added);
    if (!added)
        return;
    added->hear = hear;
    _Atomic(listener *) *place = &listeners;
    for (listener *taken = NULL; !atomic_compare_exchange_strong(place, &taken, added); taken = NULL)
        place = &taken->next;
    fx_receiver_of_prints = tell_listeners;
}
