#include "dispatch.h"

#include <inttypes.h>
#include <math.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "settings.h"
#include "workers.h"

struct event_base *server_loop;

static struct {
    pthread_mutex_t mutex;
    struct job_list jobs;
    int bell;
} finished = {PTHREAD_MUTEX_INITIALIZER, TAILQ_HEAD_INITIALIZER(finished.jobs)};

/* Returns the job's metrics, if it counts. */
static model_metrics *count_request(const job *call, status_code code) {
    if (!runs_model(call->method))
        return NULL;
    model_entry *model = call->model;
    model_metrics *metrics = model ? &model->metrics : &unattributed;
    metrics->requests[code]++;
    return metrics;
}

static void answer_and_free(waiter *client, job *call) {
    model_metrics *metrics = count_request(call, call->space.code);
    if (metrics && !call->space.code) {
        observe_seconds(&metrics->latency[call->method][call->dialect->entrance], now() - call->arrived);
        observe_seconds(&metrics->run_time[call->method], call->run_seconds);
    }
    client->answer(client, call->space.code, failure_message(&call->space), &call->reply);
    free_job(call);
}

static job *stop_waiting(waiter *client) {
    job *call = client->call;
    event_free(client->timer);
    client->call = NULL;
    call->waiter = NULL;
    return call;
}

static void give_up_job(waiter *client, status_code code) {
    job *call = stop_waiting(client);
    count_request(call, code);
    call->abandoned = true;
    if (withdraw_job(call)) {
        current_load.jobs--;
        free_job(call);
    }
}

void abandon(waiter *client) {
    if (client->call)
        give_up_job(client, CODE_CANCELLED);
}

static void set_timer(const waiter *client) {
    const double look_seconds = 0.05, day = 86400;
    const double seconds = fmin(fmax(client->call->deadline - now(), 0), client->has_left ? look_seconds : day);
    const struct timespec wait = moment_at(seconds);
    event_add(client->timer, &(struct timeval){wait.tv_sec, wait.tv_nsec / 1000});
}

/* The loop answers at the deadline itself, since the job may still be in the queue. */
static void on_timer(evutil_socket_t none, short what, void *context) {
    waiter *client = context;
    const bool late = now() >= client->call->deadline;
    if (!late && !(client->has_left && client->has_left(client))) {
        set_timer(client);
        return;
    }
    const status_code code = late ? CODE_DEADLINE_EXCEEDED : CODE_CANCELLED;
    give_up_job(client, code);
    client->answer(client, code, late ? "stopped at the call's deadline" : "the client has closed the connection",
                   &(byte_buffer){0});
}

/* What runs no model is answered at once, so that health and status never wait behind a full queue. */
static bool is_quick(const job *call) {
    return !runs_model(call->method) && !call->compressed && call->body.size <= FREE_CONNECTION_BYTES;
}

void submit(waiter *client, job *call) {
    if (call->space.code || is_quick(call)) {
        do_job(call);
    } else if (!(client->timer = evtimer_new(server_loop, on_timer, client))) {
        set_failure(&call->space, CODE_UNAVAILABLE, "out of memory");
    } else if (!queue_job(call)) {
        event_free(client->timer);
        set_failure(&call->space, CODE_UNAVAILABLE, "the queue is full, with %" PRId64 " requests. Try again later",
                    settings.most_queued);
    } else {
        client->call = call;
        call->waiter = client;
        current_load.jobs++;
        set_timer(client);
        return;
    }
    answer_and_free(client, call);
}

void deliver(job *call) {
    current_load.jobs--;
    if (call->batch_rows)
        observe_rows(&call->model->metrics.batch_rows, call->batch_rows);
    waiter *client = call->waiter;
    if (client)
        answer_and_free(client, stop_waiting(client));
    else
        free_job(call);
}

void hand_back(job *call) {
    pthread_mutex_lock(&finished.mutex);
    const bool first = TAILQ_EMPTY(&finished.jobs);
    TAILQ_INSERT_TAIL(&finished.jobs, call, link);
    pthread_mutex_unlock(&finished.mutex);
    if (first)
        eventfd_write(finished.bell, 1);
}

static void on_bell(evutil_socket_t bell, short what, void *context) {
    eventfd_read(bell, &(eventfd_t){0});
    pthread_mutex_lock(&finished.mutex);
    job *call = TAILQ_FIRST(&finished.jobs);
    TAILQ_INIT(&finished.jobs);
    pthread_mutex_unlock(&finished.mutex);
    for (job *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        deliver(call);
    }
}

static void close_now(evutil_socket_t bell, short what, void *socket) {
    close((int)(intptr_t)socket);
}

void close_after_pass(int socket) {
    if (event_base_once(server_loop, finished.bell, EV_WRITE, close_now, (void *)(intptr_t)socket,
                        NULL)) /* always ready */
        close(socket);
}

void set_up_dispatch(void) {
    struct event_config *config = needed(event_config_new());
    /* For a reply, libevent turns a socket's events on and off six times. A list of changes makes that one system call.
     */
    event_config_set_flag(config, EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
    server_loop = event_base_new_with_config(config);
    event_config_free(config);
    if (!server_loop || (finished.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        give_up(EXIT_FAULT, "cannot make an event loop: %m");
    event_add(needed(event_new(server_loop, finished.bell, EV_READ | EV_PERSIST, on_bell, NULL)), NULL);
    set_up_workers(hand_back);
}
