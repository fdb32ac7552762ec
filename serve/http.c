/* HTTP/1.1, by libevent. Its server has no limits across connections, and writes its own refusals as HTML. So each
 * connection's buffers are watched from the side, and a refusal takes the socket away from it. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "connections.h"
#include "format/bodies.h"
#include "settings.h"

typedef struct {
    connection base;
    waiter client;
    struct bufferevent *stream; /* with a reference of our own */
    struct evhttp_connection *own;
    struct evhttp_request *request;
    struct event *soon; /* for what cannot be done from within libevent's calls */
    enum { IDLE, RECEIVING, WAITING, SENDING } state;
    double since;
    bool is_extra, is_too_full;
    bool is_reading, is_submitting; /* within a call of libevent's */
} http_connection;

static struct evhttp *server;
static struct evhttp_bound_socket *bound;
static http_connection **by_socket; /* since a request leads to its socket, and to nothing of ours */

enum { TOO_SLOW = 408, CLIENT_LEFT = 499, TIMED_OUT = 504 };

static int http_status(status_code code) {
    switch (code) {
    case CODE_OK: return HTTP_OK;
    case CODE_CANCELLED: return CLIENT_LEFT;
    case CODE_INVALID_ARGUMENT:
    case CODE_FAILED_PRECONDITION: return HTTP_BADREQUEST;
    case CODE_DEADLINE_EXCEEDED: return TIMED_OUT;
    case CODE_NOT_FOUND: return HTTP_NOTFOUND;
    case CODE_RESOURCE_EXHAUSTED: return HTTP_ENTITYTOOLARGE;
    case CODE_UNIMPLEMENTED: return HTTP_NOTIMPLEMENTED;
    case CODE_UNAVAILABLE: return HTTP_SERVUNAVAIL;
    default: return HTTP_INTERNAL;
    }
}

static void enter(http_connection *peer, int state) {
    peer->state = state;
    peer->since = peer->base.last_traffic = now();
}

static void take_socket_and_close(struct bufferevent *stream) {
    const int socket = bufferevent_getfd(stream);
    bufferevent_disable(stream, EV_READ | EV_WRITE);
    bufferevent_setfd(stream, -1);
    bufferevent_decref(stream);
    close_gently(socket);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context);
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *context);

static void on_close(struct evhttp_connection *own, void *context) {
    http_connection *peer = context;
    abandon(&peer->client);
    forget_connection(&peer->base);
    evbuffer_remove_cb(bufferevent_get_input(peer->stream), on_input, peer);
    evbuffer_remove_cb(bufferevent_get_output(peer->stream), on_output, peer);
    bufferevent_decref(peer->stream);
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
    struct bufferevent *stream = peer->stream;
    send(bufferevent_getfd(stream), text, (size_t)size, MSG_NOSIGNAL);
    bufferevent_incref(stream);
    evhttp_connection_free(peer->own);
    take_socket_and_close(stream);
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
    else if (status == HTTP_ENTITYTOOLARGE)
        refuse_connection(peer, status, TOO_LARGE ", or its chunks are malformed", settings.most_request_bytes);
    else if (status >= HTTP_BADREQUEST)
        refuse_connection(peer, status,
                          "this is not a request of HTTP/1.1 with headers of at most %d bytes. gRPC has another port, "
                          "and there is no TLS",
                          MOST_HEADER_BYTES);
    else if (peer->is_too_full && peer->state == RECEIVING)
        refuse_connection(peer, HTTP_SERVUNAVAIL, NO_ROOM);
}

/* libevent reads 4 KB for each pass of the loop, which would be most of the time of a large request. */
static void read_more(http_connection *peer, struct evbuffer *input) {
    enum { READ_BYTES = 256 << 10 };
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
    enum { FULL_READ = 4096 };
    http_connection *peer = context;
    if (!change->n_added)
        return;
    if (peer->state == IDLE)
        enter(peer, RECEIVING);
    else
        peer->base.last_traffic = now();
    if (!hold_bytes(&peer->base, change->n_added)) {
        peer->is_too_full = true;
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

/* ---- Replies ---- */

/* What is left in the input is the start of the next request. */
static void release_all_but_input(http_connection *peer) {
    const size_t unread = evbuffer_get_length(bufferevent_get_input(peer->stream));
    release_bytes(&peer->base, peer->base.held > unread ? peer->base.held - unread : 0);
    peer->is_too_full = false;
}

static void on_sent(struct evhttp_request *request, void *context) {
    http_connection *peer = context;
    release_all_but_input(peer);
    enter(peer, evbuffer_get_length(bufferevent_get_input(peer->stream)) ? RECEIVING : IDLE);
}

static void free_bytes(const void *bytes, size_t size, void *context) {
    free((void *)bytes);
}

/* Takes the body. */
static void send_reply(http_connection *peer, int status, const char *type, byte_buffer *body) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(peer->request);
    evhttp_add_header(headers, "Content-Type", type);
    if (settings.cors) {
        evhttp_add_header(headers, "Access-Control-Allow-Origin", "*");
        evhttp_add_header(headers, "Access-Control-Allow-Methods", "POST, GET");
        evhttp_add_header(headers, "Access-Control-Allow-Headers", "Content-Type");
    }
    if (stopping)
        evhttp_add_header(headers, "Connection", "close");
    if (!body->size || evhttp_request_get_command(peer->request) == EVHTTP_REQ_HEAD) {
        free(body->data);
    } else if (evbuffer_add_reference(evhttp_request_get_output_buffer(peer->request), body->data, body->size,
                                      free_bytes, NULL)) {
        free(body->data);
        status = HTTP_SERVUNAVAIL;
    }
    *body = (byte_buffer){0};
    enter(peer, SENDING);
    evhttp_request_set_on_complete_cb(peer->request, on_sent, peer);
    evhttp_send_reply(peer->request, status, NULL, NULL);
    /* libevent would read without bound while it writes. */
    bufferevent_disable(peer->stream, EV_READ);
}

typedef struct {
    workspace space;
    byte_buffer text;
    const char *message;
} page;

static void put_error(void *context) {
    page *error = context;
    put_text(&error->space, &error->text, "{\"error\": ");
    put_json_string(&error->space, &error->text, string_of(error->message));
    put_text(&error->space, &error->text, "}");
}

static void put_health(void *context) {
    page *health = context;
    put_format(&health->space, &health->text, "{\"status\": \"%s\"}", health->message);
}

static void put_metrics_page(void *context) {
    page *metrics = context;
    put_metrics(&metrics->space, &metrics->text);
}

#define JSON "application/json"

static void send_page(http_connection *peer, int status, const char *type, void (*put)(void *), const char *message) {
    page written = {.message = message};
    if (!attempt(&written.space, put, &written)) {
        written.text.size = 0;
        status = HTTP_SERVUNAVAIL;
    }
    clear_workspace(&written.space);
    send_reply(peer, status, type, &written.text);
}

static http_connection *peer_of(waiter *client) {
    return (http_connection *)((char *)client - offsetof(http_connection, client));
}

/* Without a pass of the loop to learn that the socket has room. It may close the connection. */
static void write_now(http_connection *peer) {
    struct evbuffer *output = bufferevent_get_output(peer->stream);
    evbuffer_unfreeze(output, true);
    evbuffer_write(output, bufferevent_getfd(peer->stream));
    evbuffer_freeze(output, true);
    if (!evbuffer_get_length(output))
        bufferevent_trigger(peer->stream, EV_WRITE, 0);
}

static void answer(waiter *client, status_code code, const char *message, byte_buffer *reply) {
    http_connection *peer = peer_of(client);
    release_all_but_input(peer);
    if (code)
        send_page(peer, http_status(code), JSON, put_error, message);
    else if (hold_bytes(&peer->base, reply->size))
        send_reply(peer, HTTP_OK, JSON, reply);
    else
        send_page(peer, HTTP_SERVUNAVAIL, JSON, put_error, NO_ROOM);
    if (!peer->is_submitting)
        write_now(peer);
}

static bool has_left(waiter *client) {
    return poll(&(struct pollfd){bufferevent_getfd(peer_of(client)->stream), POLLRDHUP}, 1, 0) > 0;
}

/* ---- Requests ---- */

typedef struct {
    job *call;
    struct evhttp_request *request;
    const char *path;
} arrival;

static void fill_job(void *context) {
    const arrival *came = context;
    job *call = came->call;
    read_rest_path(call, evhttp_request_get_command(came->request) == EVHTTP_REQ_POST, came->path);
    if (!runs_model(call->method))
        return;
    call->model = find_model(call->spec.name);
    const char *coding = evhttp_find_header(evhttp_request_get_input_headers(came->request), "Content-Encoding");
    call->compressed = coding && *coding && strcasecmp(coding, "identity") != 0;
    if (call->compressed && strcasecmp(coding, "gzip") != 0 && strcasecmp(coding, "deflate") != 0)
        refuse(&call->space, CODE_INVALID_ARGUMENT, "the Content-Encoding must be gzip or deflate, not '%s'", coding);
    struct evbuffer *body = evhttp_request_get_input_buffer(came->request);
    const size_t size = evbuffer_get_length(body);
    call->body.size = (size_t)evbuffer_remove(body, reserve(&call->space, &call->body, size), size);
}

static void submit_request(http_connection *peer, const char *path) {
    job *call = new_job(&rest_dialect, PREDICT);
    if (!call) {
        send_page(peer, HTTP_SERVUNAVAIL, JSON, put_error, "out of memory");
        return;
    }
    call->arrived = peer->since;
    call->deadline = settings.rest_timeout_ms ? peer->since + 1e-3 * (double)settings.rest_timeout_ms : INFINITY;
    if (attempt(&call->space, fill_job, &(arrival){call, peer->request, path}) && peer->is_too_full)
        set_failure(&call->space, CODE_UNAVAILABLE, NO_ROOM);
    peer->is_submitting = true;
    submit(&peer->client, call);
    peer->is_submitting = false;
}

static void on_request(struct evhttp_request *request, void *context) {
    http_connection *peer =
        by_socket[bufferevent_getfd(evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)))];
    peer->request = request;
    enter(peer, WAITING);
    const enum evhttp_cmd_type verb = evhttp_request_get_command(request);
    const bool reads = verb == EVHTTP_REQ_GET || verb == EVHTTP_REQ_HEAD;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    path = path ? path : "";
    if (reads && settings.metrics_path && !strcmp(path, settings.metrics_path))
        send_page(peer, HTTP_OK, "text/plain; version=0.0.4", put_metrics_page, NULL);
    else if (reads && !strcmp(path, "/health"))
        send_page(peer, is_healthy() ? HTTP_OK : HTTP_SERVUNAVAIL, JSON, put_health,
                  is_healthy() ? "SERVING" : "NOT_SERVING");
    else if (strncasecmp(path, "/v1/", strlen("/v1/")) != 0)
        send_page(peer, HTTP_NOTFOUND, JSON, put_error, "there is no such path. A model is at /v1/models/NAME");
    else if (verb == EVHTTP_REQ_OPTIONS && settings.cors)
        send_reply(peer, HTTP_OK, JSON, &(byte_buffer){0});
    else if (!reads && verb != EVHTTP_REQ_POST)
        send_page(peer, HTTP_BADREQUEST, JSON, put_error, "Malformed request: the methods are GET and POST");
    else
        submit_request(peer, path);
}

static struct bufferevent *on_accept(struct event_base *base, void *context) {
    http_connection *peer = needed(malloc(sizeof *peer));
    *peer = (http_connection){{.tend = tend}, {answer, has_left}};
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
    server = needed(evhttp_new(event_loop));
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
