/* A cap on the memory that one model holds. Any threads may draw on it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct fx_budget fx_budget;

/* NULL if memory runs out. */
fx_budget *fx_budget_new(size_t limit);

/* The budget lasts until all that was drawn from it is freed too. */
void fx_budget_release(fx_budget *budget);

size_t fx_budget_limit(const fx_budget *budget);

/* How many allocations it has refused. */
size_t fx_budget_refusals(const fx_budget *budget);

/* What this thread's allocations draw on, or NULL. */
fx_budget *fx_current_budget(void);
void fx_use_budget(fx_budget *budget);

/* For memory from base/memory.h that changes hands: takes it off its budget, and puts it on the current one. */
void fx_disown(void *memory);
bool fx_adopt(void *memory);
