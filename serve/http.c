/* The REST port's requests and replies. */
#include <event2/buffer.h>
#include <event2/http.h>
#include <math.h>
#include <stdlib.h>

#include "format/bodies.h"
#include "http.h"
#include "settings.h"

enum { CLIENT_LEFT = 499, TIMED_OUT = 504 };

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

/* ---- Replies ---- */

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
    if (is_draining())
        evhttp_add_header(headers, "Connection", "close");
    if (!body->size || evhttp_request_get_command(peer->request) == EVHTTP_REQ_HEAD) {
        free(body->data);
    } else if (evbuffer_add_reference(evhttp_request_get_output_buffer(peer->request), body->data, body->size,
                                      free_bytes, NULL)) {
        free(body->data);
        status = HTTP_SERVUNAVAIL;
    }
    *body = (byte_buffer){0};
    start_sending(peer, status);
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
    attempt(&call->space, fill_job, &(arrival){call, peer->request, path});
    peer->is_submitting = true;
    submit(&peer->client, call);
    peer->is_submitting = false;
}

void take_request(http_connection *peer) {
    struct evhttp_request *request = peer->request;
    peer->client.answer = answer;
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
