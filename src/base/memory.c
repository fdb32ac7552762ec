#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/budget.h"
#include "base/poison.h"

#define HUGE_PAGE ((size_t)2 << 20)
#define LARGEST (SIZE_MAX >> 8)

struct fx_budget {
    size_t limit;
    atomic_size_t used; /* and one more until it is released */
    atomic_size_t refusals;
};

/* Lies just before the memory that is handed out. */
typedef struct {
    fx_budget *budget;
    size_t size : 56, offset : 8; /* of the whole block, and from its start to that memory */
} header;

static _Thread_local fx_budget *current;

static bool draw(fx_budget *budget, size_t size) {
    size_t used = atomic_load_explicit(&budget->used, memory_order_relaxed);
    while (used + size <= budget->limit)
        if (atomic_compare_exchange_weak(&budget->used, &used, used + size))
            return true;
    atomic_fetch_add(&budget->refusals, 1);
    return false;
}

static void give_back(fx_budget *budget, size_t size) {
    if (budget && atomic_fetch_sub(&budget->used, size) == size)
        free(budget);
}

static header take_header(void *memory) {
    header *place = (header *)memory - 1;
    fx_unpoison(place, sizeof *place);
    return *place;
}

static void *put_header(void *memory, header contents) {
    ((header *)memory)[-1] = contents;
    fx_poison((char *)memory - contents.offset, contents.offset);
    return memory;
}

/* The header of a block that is yet to be made, and is paid for. Its size is 0 if it cannot be. */
static header reserve(size_t bytes, size_t offset) {
    fx_budget *budget = current;
    bool allowed = bytes < LARGEST / 2 && (!budget || draw(budget, bytes + offset));
    return (header){budget, allowed ? bytes + offset : 0, offset};
}

static void *finish(char *block, header reserved) {
    if (block)
        return put_header(block + reserved.offset, reserved);
    if (reserved.size)
        give_back(reserved.budget, reserved.size);
    return NULL;
}

void *fx_allocate(size_t bytes) {
    header reserved = reserve(bytes, sizeof(header));
    return finish(reserved.size ? malloc(reserved.size) : NULL, reserved);
}

void *fx_allocate_zeroed(size_t count, size_t size) {
    size_t bytes;
    header reserved = reserve(__builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes, sizeof(header));
    return finish(reserved.size ? calloc(1, reserved.size) : NULL, reserved);
}

void *fx_allocate_aligned(size_t bytes) {
    /* Huge pages cut the cost of first touching a large buffer, and of scattered access to it. */
    size_t alignment = bytes >= 2 * HUGE_PAGE ? HUGE_PAGE : FX_ALIGNMENT;
    header reserved = reserve(bytes, FX_ALIGNMENT);
    void *block;
    if (!reserved.size || posix_memalign(&block, alignment, reserved.size))
        return finish(NULL, reserved);
    if (alignment == HUGE_PAGE)
        madvise(block, reserved.size, MADV_HUGEPAGE);
    return finish(block, reserved);
}

void *fx_reallocate(void *memory, size_t bytes) {
    if (!memory)
        return fx_allocate(bytes);
    header old = take_header(memory), reserved = reserve(bytes, old.offset);
    char *block = reserved.size ? realloc((char *)memory - old.offset, reserved.size) : NULL;
    if (block)
        give_back(old.budget, old.size);
    return finish(block, reserved);
}

void fx_free(void *memory) {
    if (!memory)
        return;
    header old = take_header(memory);
    free((char *)memory - old.offset);
    give_back(old.budget, old.size);
}

void fx_disown(void *memory) {
    header old = take_header(memory);
    give_back(old.budget, old.size);
    put_header(memory, (header){NULL, old.size, old.offset});
}

bool fx_adopt(void *memory) {
    header old = take_header(memory);
    if (current && !draw(current, old.size))
        return false;
    give_back(old.budget, old.size);
    put_header(memory, (header){current, old.size, old.offset});
    return true;
}

fx_budget *fx_budget_new(size_t limit) {
    fx_budget *budget = malloc(sizeof *budget);
    if (budget)
        *budget = (fx_budget){limit, 1, 0};
    return budget;
}

void fx_budget_release(fx_budget *budget) {
    give_back(budget, 1);
}

size_t fx_budget_limit(const fx_budget *budget) {
    return budget->limit;
}

size_t fx_budget_refusals(const fx_budget *budget) {
    return atomic_load(&budget->refusals);
}

fx_budget *fx_current_budget(void) {
    return current;
}

void fx_use_budget(fx_budget *budget) {
    current = budget;
}
