/* HTTP/1.1, by libevent. Its server has no limits across connections, and writes its own refusals as HTML. So each
 * connection's buffers are watched from the side, and a refusal takes the socket away from it. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "http.h"
#include "settings.h"

static struct evhttp *server;
static struct evhttp_bound_socket *bound;
static http_connection **by_socket; /* since a request leads to its socket, and to nothing of ours */

enum { TOO_SLOW = 408 };

static void enter(http_connection *peer, int state) {
    peer->state = state;
    peer->since = peer->base.last_traffic = now();
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context);
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *context);

static void on_close(struct evhttp_connection *own, void *context) {
    http_connection *peer = context;
    abandon(&peer->client);
    forget_connection(&peer->base);
    evbuffer_remove_cb(bufferevent_get_input(peer->stream), on_input, peer);
    evbuffer_remove_cb(bufferevent_get_output(peer->stream), on_output, peer);
    const int socket = bufferevent_getfd(peer->stream);
    bufferevent_setfd(peer->stream, -1);
    bufferevent_decref(peer->stream);
    if (own) /* or else libevent has failed to set it up, and closed it */
        (peer->is_refused ? close_gently : close_after_pass)(socket);
    event_free(peer->soon);
    free(peer);
}

/* The message needs no escapes. */
PRINTF(3) static void refuse_connection(http_connection *peer, int status, const char *format, ...) {
    char message[256], text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    const int size = snprintf(text, sizeof text,
                              "HTTP/1.1 %d Refused\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n"
                              "Connection: close\r\n\r\n{\"error\": \"%s\"}",
                              status, strlen(message) + strlen("{\"error\": \"\"}"), message);
    unattributed.requests[status == HTTP_SERVUNAVAIL      ? CODE_UNAVAILABLE
                          : status == HTTP_ENTITYTOOLARGE ? CODE_RESOURCE_EXHAUSTED
                                                          : CODE_INVALID_ARGUMENT]++;
    send(bufferevent_getfd(peer->stream), text, (size_t)size, MSG_NOSIGNAL);
    peer->is_refused = true;
    evhttp_connection_free(peer->own);
}

/* The status of what libevent has begun to write by itself, or 0. */
static int own_status(const http_connection *peer) {
    char line[sizeof "HTTP/1.1 200"] = "";
    struct evbuffer_iovec first;
    if (peer->state == RECEIVING && evbuffer_peek(bufferevent_get_output(peer->stream), -1, NULL, &first, 1) > 0 &&
        first.iov_len >= sizeof line)
        memcpy(line, first.iov_base, sizeof line - 1);
    return (int)strtol(line + strlen("HTTP/1.1"), NULL, 10);
}

static void on_soon(evutil_socket_t none, short what, void *context) {
    http_connection *peer = context;
    if (!peer->own) { /* which libevent makes after the stream, and gives to the stream's callbacks */
        bufferevent_getcb(peer->stream, NULL, NULL, NULL, (void **)&peer->own);
        if (!peer->own) {
            on_close(NULL, peer);
            return;
        }
        evhttp_connection_set_closecb(peer->own, on_close, peer);
        by_socket[bufferevent_getfd(peer->stream)] = peer;
    }
    const int status = own_status(peer);
    if (peer->is_extra)
        refuse_connection(peer, HTTP_SERVUNAVAIL, "the server has %" PRId64 " connections, which is its limit",
                          settings.most_connections);
    else if (status == HTTP_ENTITYTOOLARGE || peer->is_too_large)
        refuse_connection(peer, HTTP_ENTITYTOOLARGE, TOO_LARGE ", or its chunks are malformed",
                          settings.most_request_bytes);
    else if (status >= HTTP_BADREQUEST)
        refuse_connection(peer, status,
                          "this is not a request of HTTP/1.1 with headers of at most %d bytes. gRPC has another port, "
                          "and there is no TLS",
                          MOST_HEADER_BYTES);
    else if (peer->is_too_full)
        refuse_connection(peer, HTTP_SERVUNAVAIL, NO_ROOM);
}

enum { READ_BYTES = 256 << 10 };

/* libevent reads 4 KB for each pass of the loop, which would be most of the time of a large request. */
static void read_more(http_connection *peer, struct evbuffer *input) {
    struct evbuffer_iovec room[2];
    const int parts = evbuffer_reserve_space(input, READ_BYTES, room, COUNT(room));
    ssize_t count = parts > 0 ? readv(bufferevent_getfd(peer->stream), room, parts) : 0;
    if (count <= 0)
        return;
    for (int i = 0; i < parts; count -= (ssize_t)room[i++].iov_len)
        room[i].iov_len = (size_t)count < room[i].iov_len ? (size_t)count : room[i].iov_len;
    peer->is_reading = true;
    evbuffer_commit_space(input, room, parts);
    peer->is_reading = false;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context) {
    /* libevent takes a line out in two pieces, and keeps a header in three blocks of memory. */
    enum { FULL_READ = 4096, PIECE_BYTES = 64 };
    http_connection *peer = context;
    if (change->n_added && peer->state == IDLE)
        enter(peer, RECEIVING);
    else if (change->n_added)
        peer->base.last_traffic = now();
    /* It puts no limit on the line that gives a chunk's size. */
    peer->is_too_large |= evbuffer_get_length(input) > settings.most_request_bytes + 2 * (size_t)READ_BYTES;
    peer->is_too_full |= !hold_bytes(&peer->base, change->n_added ? change->n_added : PIECE_BYTES);
    if (peer->is_too_large || peer->is_too_full) {
        event_active(peer->soon, 0, 0);
    } else if (change->n_added == FULL_READ && !peer->is_reading && peer->base.held > FREE_CONNECTION_BYTES / 4) {
        read_more(peer, input);
    }
}

static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *context) {
    http_connection *peer = context;
    if (change->n_deleted)
        peer->base.last_traffic = now();
    else if (peer->state == RECEIVING)
        event_active(peer->soon, 0, 0);
}

static void tend(connection *base, double time) {
    http_connection *peer = (http_connection *)base;
    if (!peer->own || peer->state == WAITING)
        return;
    if (peer->state == RECEIVING && is_stalled(base, peer->since, time))
        refuse_connection(peer, TOO_SLOW, "the request came too slowly");
    else if (is_stalled(base, peer->since, time) || (peer->state == IDLE && is_past_last_call(time)))
        evhttp_connection_free(peer->own);
}

void release_all_but_input(http_connection *peer) {
    const size_t unread = evbuffer_get_length(bufferevent_get_input(peer->stream));
    release_bytes(&peer->base, peer->base.held > unread ? peer->base.held - unread : 0);
}

static void on_sent(struct evhttp_request *request, void *context) {
    http_connection *peer = context;
    release_all_but_input(peer);
    enter(peer, evbuffer_get_length(bufferevent_get_input(peer->stream)) ? RECEIVING : IDLE);
}

void start_sending(http_connection *peer, int status) {
    enter(peer, SENDING);
    evhttp_request_set_on_complete_cb(peer->request, on_sent, peer);
    evhttp_send_reply(peer->request, status, NULL, NULL);
    /* libevent would read without bound while it writes. */
    bufferevent_disable(peer->stream, EV_READ);
}

void write_now(http_connection *peer) {
    struct evbuffer *output = bufferevent_get_output(peer->stream);
    evbuffer_unfreeze(output, true);
    evbuffer_write(output, bufferevent_getfd(peer->stream));
    evbuffer_freeze(output, true);
    if (!evbuffer_get_length(output))
        bufferevent_trigger(peer->stream, EV_WRITE, 0);
}

static bool has_left(waiter *client) {
    return poll(&(struct pollfd){bufferevent_getfd(peer_of(client)->stream), POLLRDHUP}, 1, 0) > 0;
}

static void on_request(struct evhttp_request *request, void *context) {
    http_connection *peer =
        by_socket[bufferevent_getfd(evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)))];
    if (peer->is_too_large || peer->is_too_full)
        return;
    peer->request = request;
    enter(peer, WAITING);
    take_request(peer);
}

static struct bufferevent *on_accept(struct event_base *base, void *context) {
    http_connection *peer = needed(malloc(sizeof *peer));
    *peer = (http_connection){{.tend = tend}, {.has_left = has_left}};
    peer->stream = needed(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
    peer->soon = needed(event_new(base, -1, 0, on_soon, peer));
    needed(evbuffer_add_cb(bufferevent_get_input(peer->stream), on_input, peer));
    needed(evbuffer_add_cb(bufferevent_get_output(peer->stream), on_output, peer));
    bufferevent_incref(peer->stream);
    peer->is_extra = !admit_connection(&peer->base);
    enter(peer, IDLE);
    event_active(peer->soon, 0, 0);
    return peer->stream;
}

void serve_rest(struct evconnlistener *listener, size_t most_sockets) {
    by_socket = needed(calloc(most_sockets, sizeof(http_connection *)));
    server = needed(evhttp_new(server_loop));
    evhttp_set_allowed_methods(server, UINT16_MAX);
    evhttp_set_max_headers_size(server, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(server, (ev_ssize_t)settings.most_request_bytes);
    evhttp_set_bevcb(server, on_accept, NULL);
    evhttp_set_gencb(server, on_request, NULL);
    bound = needed(evhttp_bind_listener(server, listener));
}

void stop_rest(void) {
    if (bound)
        evhttp_del_accept_socket(server, bound);
    bound = NULL;
}
