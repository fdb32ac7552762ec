/* Locks that a forked child never finds held: fork waits until no thread holds one. A parallel task may not take one,
 * since its caller may hold another while a fork waits. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

void fx_lock(pthread_mutex_t *mutex);
void fx_unlock(pthread_mutex_t *mutex);

/* False if the mutex stayed taken for this long. */
bool fx_lock_within(pthread_mutex_t *mutex, int64_t nanoseconds);

void fx_lock_to_read(pthread_rwlock_t *lock);
void fx_lock_to_write(pthread_rwlock_t *lock);
void fx_unlock_access(pthread_rwlock_t *lock);

/* Whether this thread holds any. */
bool fx_holds_lock(void);

/* The priority of this file's constructor. Another that has fork take a lock must run before it, since fork calls
 * their handlers last first. */
#define FX_LOCKS_SET_UP 200
