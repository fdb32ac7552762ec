/* Between the event loop and the workers. This is for the thread that has the loop. */
#pragma once

#include <event2/event.h>

#include "job.h"

extern struct event_base *server_loop;

/* A client's wait for a job. It lies in the client's connection or stream. */
typedef struct waiter {
    /* Called once for each job, unless that is abandoned. It may take the reply's bytes, and free the waiter. */
    void (*answer)(struct waiter *self, status_code code, const char *message, byte_buffer *reply);
    /* Optional. Asked now and then while a job takes long. */
    bool (*has_left)(struct waiter *self);
    job *call; /* or NULL */
    struct event *timer;
} waiter;

void set_up_dispatch(void);

/* For a socket that has had events. The loop removes those only in its next pass, by the socket's number. */
void close_after_pass(int socket);

/* Takes the job, and queues it for when this pass of the loop ends. The answer comes before this returns if the job
 * has failed already or runs no model. */
void submit(waiter *client, job *call);

/* Answers a job that has been worked on, and frees it. Any other thread has the loop do that, by `hand_back`. */
void deliver(job *call);
void hand_back(job *call);

/* Cancels the job that it waits for, if any. */
void abandon(waiter *client);
