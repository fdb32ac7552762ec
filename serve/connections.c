#include "connections.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "settings.h"

static LIST_HEAD(, connection) peers;
static int closing;
static double stopped_at = INFINITY;

bool admit_connection(connection *peer) {
    LIST_INSERT_HEAD(&peers, peer, link);
    peer->last_traffic = now();
    const bool fits = ++current_load.connections <= settings.most_connections;
    current_load.refused_connections += !fits;
    return fits;
}

void forget_connection(connection *peer) {
    LIST_REMOVE(peer, link);
    release_bytes(peer, peer->held);
    current_load.connections--;
}

void start_draining(void) {
    stopped_at = fmin(stopped_at, now());
}

void tend_connections(void) {
    const double time = now();
    for (connection *peer = LIST_FIRST(&peers), *next; peer; peer = next) {
        next = LIST_NEXT(peer, link);
        peer->tend(peer, time);
    }
}

bool has_connections(void) {
    return current_load.connections || closing;
}

bool hold_bytes(connection *peer, size_t count) {
    if (peer->held + count > FREE_CONNECTION_BYTES &&
        current_load.buffered_bytes > settings.most_buffered_bytes + FREE_CONNECTION_BYTES)
        return false;
    peer->held += count;
    current_load.buffered_bytes += count;
    return true;
}

void release_bytes(connection *peer, size_t count) {
    peer->held -= count;
    current_load.buffered_bytes -= count;
}

bool is_stalled(const connection *peer, double started, double time) {
    const double idle = is_draining() ? fmin(settings.idle_seconds, STALL_SECONDS_AT_EXIT) : settings.idle_seconds;
    const double whole = IDLE_TIMES_FOR_TRANSFER * idle;
    return time - fmax(peer->last_traffic, started) > idle ||
           time - (is_draining() ? fmax(started, stopped_at) : started) > whole;
}

bool is_draining(void) {
    return isfinite(stopped_at);
}

bool is_past_last_call(double time) {
    const double round_trip = 0.1;
    return time - stopped_at > round_trip;
}

typedef struct {
    struct event *readable;
    double deadline;
} lingering;

static void on_leftovers(evutil_socket_t socket, short what, void *context) {
    lingering *last = context;
    char unread[1 << 16];
    const ssize_t count = what & EV_READ ? recv(socket, unread, sizeof unread, 0) : 0;
    if ((count > 0 || (count < 0 && errno == EAGAIN)) && now() < last->deadline)
        return;
    event_free(last->readable);
    free(last);
    close_after_pass(socket);
    closing--;
}

void close_gently(int socket) {
    static const struct timeval silence = {0, 500000};
    const double most_seconds = 10;
    lingering *last = closing < MOST_CLOSING && !shutdown(socket, SHUT_WR) ? malloc(sizeof *last) : NULL;
    if (last && (last->readable = event_new(server_loop, socket, EV_READ | EV_PERSIST, on_leftovers, last))) {
        last->deadline = now() + most_seconds;
        event_add(last->readable, &silence);
        closing++;
    } else {
        free(last);
        close_after_pass(socket);
    }
}
