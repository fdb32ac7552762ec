/* gRPC's calls, as streams of HTTP/2: their headers, the framing of their messages, and their trailers. */
#include <stdio.h>
#include <stdlib.h>

#include "http2.h"
#include "settings.h"

enum { STREAM_BYTES = 1024 }; /* what an open stream counts as */

typedef struct stream {
    waiter client;
    LIST_ENTRY(stream) link;
    grpc_connection *peer;
    int32_t id;
    enum { RECEIVING, WAITING, SENDING, WATCHING } state;
    double since;
    size_t held;
    job *call; /* while it is received */
    bool is_grpc, knows_encoding, is_watch, was_healthy;
    uint8_t prefix[GRPC_PREFIX_BYTES];
    size_t prefix_size, length;
    byte_buffer reply;
    size_t sent;
} stream;

static nghttp2_nv header(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NO_COPY_NAME};
}

static bool hold(stream *one, size_t count) {
    const bool fits = hold_bytes(&one->peer->base, count);
    one->held += fits ? count : 0;
    return fits;
}

static void release(stream *one) {
    release_bytes(&one->peer->base, one->held);
    one->held = 0;
}

static void reset_stream(const stream *one, nghttp2_error_code reason) {
    nghttp2_submit_rst_stream(one->peer->session, NGHTTP2_FLAG_NONE, one->id, reason);
    flush_soon(one->peer);
}

/* ---- Replies ---- */

static ssize_t give_data(nghttp2_session *session, int32_t id, uint8_t *room, size_t size, uint32_t *flags,
                         nghttp2_data_source *source, void *context) {
    stream *one = source->ptr;
    const size_t left = one->reply.size - one->sent, count = left < size ? left : size;
    if (count)
        memcpy(room, one->reply.data + one->sent, count);
    one->sent += count;
    if (one->state == WATCHING)
        return count ? (ssize_t)count : NGHTTP2_ERR_DEFERRED;
    if (count == left) {
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        const nghttp2_nv trailer = header("grpc-status", "0");
        if (nghttp2_submit_trailer(session, id, &trailer, 1))
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)count;
}

/* gRPC's percent-encoding. */
static void encode_message(const char *message, char encoded[3 * MOST_MESSAGE_BYTES + 1]) {
    for (const uint8_t *at = (const uint8_t *)message; *at; at++)
        encoded +=
            sprintf(encoded, *at < ' ' || *at > '~' || *at == '%' || (*at == ' ' && !at[1]) ? "%%%02X" : "%c", *at);
    *encoded = '\0';
}

static void answer(waiter *client, status_code code, const char *message, byte_buffer *reply) {
    stream *one = (stream *)client;
    release_bytes(&one->peer->base, one->held - STREAM_BYTES);
    one->held = STREAM_BYTES;
    if (!code && !hold(one, reply->size)) {
        code = CODE_UNAVAILABLE;
        message = NO_ROOM;
    }
    char number[sizeof "99"], encoded[3 * MOST_MESSAGE_BYTES + 1];
    nghttp2_nv headers[] = {header(":status", one->is_grpc ? "200" : "415"),
                            header("content-type", "application/grpc"),
                            header("grpc-accept-encoding", "identity,deflate,gzip"),
                            {0},
                            {0}};
    if (code) {
        snprintf(number, sizeof number, "%u", (unsigned)code % CODE_COUNT);
        encode_message(message, encoded);
        headers[3] = header("grpc-status", number);
        headers[4] = header("grpc-message", encoded);
    } else {
        one->reply = *reply;
        *reply = (byte_buffer){0};
    }
    one->state = !code && one->is_watch ? WATCHING : SENDING;
    one->was_healthy = is_healthy();
    one->since = now();
    if (nghttp2_submit_response(one->peer->session, one->id, headers, COUNT(headers) - (code ? 0 : 2),
                                code ? NULL : &(nghttp2_data_provider){{.ptr = one}, give_data}))
        reset_stream(one, NGHTTP2_INTERNAL_ERROR);
    flush_soon(one->peer);
}

/* A watch's message ends with its status. The server's stop ends the watch. */
static void tend_watch(stream *one) {
    if (one->sent < one->reply.size || (one->was_healthy == is_healthy() && !is_draining()))
        return;
    char *status = &one->reply.data[one->reply.size - 1];
    const char current = is_healthy() ? WIRE__HEALTH_REPLY__HEALTH__SERVING : WIRE__HEALTH_REPLY__HEALTH__NOT_SERVING;
    if (*status != WIRE__HEALTH_REPLY__HEALTH__SERVICE_UNKNOWN && *status != current) {
        *status = current;
        one->sent = 0;
    }
    one->was_healthy = is_healthy();
    one->state = is_draining() ? SENDING : WATCHING;
    one->since = now();
    nghttp2_session_resume_data(one->peer->session, one->id);
    flush_soon(one->peer);
}

/* ---- Requests ---- */

static void submit_stream(stream *one) {
    job *call = one->call;
    one->call = NULL;
    one->state = WAITING;
    one->is_watch = call->method == HEALTH_WATCH;
    call->arrived = now();
    submit(&one->client, call);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    grpc_connection *peer = context;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    stream *one = malloc(sizeof *one);
    if (one)
        *one = (stream){{answer}, .peer = peer, .id = frame->hd.stream_id, .since = now()};
    if (!one || !(one->call = new_job(&grpc_dialect, METHOD_COUNT)) || !hold(one, STREAM_BYTES)) {
        free_job(one ? one->call : NULL);
        free(one);
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_REFUSED_STREAM);
        return 0;
    }
    LIST_INSERT_HEAD(&peer->streams, one, link);
    return nghttp2_session_set_stream_user_data(session, one->id, one);
}

/* NULL unless the stream is still being received. */
static stream *receiving(nghttp2_session *session, int32_t id) {
    stream *one = nghttp2_session_get_stream_user_data(session, id);
    return one && one->state == RECEIVING ? one : NULL;
}

/* Up to eight digits and a unit. */
static double timeout_in(workspace *space, const char *text) {
    static const char units[] = "HMSmun";
    static const double seconds[] = {3600, 60, 1, 1e-3, 1e-6, 1e-9};
    const size_t digits = strspn(text, "0123456789");
    const char *unit = digits && digits <= 8 && text[digits] && !text[digits + 1] ? strchr(units, text[digits]) : NULL;
    if (!unit)
        refuse(space, CODE_INVALID_ARGUMENT, "the grpc-timeout '%s' is malformed", text);
    return (double)strtol(text, NULL, 10) * seconds[unit - units];
}

typedef struct {
    stream *one;
    const char *name; /* of a header */
    fx_string bytes;
} arrival;

static void read_header(void *context) {
    const arrival *came = context;
    stream *one = came->one;
    const char *value = came->bytes.data;
    if (!strcmp(came->name, ":path"))
        read_grpc_path(one->call, came->bytes);
    else if (!strcmp(came->name, "content-type"))
        one->is_grpc = !strncmp(value, "application/grpc", strlen("application/grpc"));
    else if (!strcmp(came->name, "grpc-timeout"))
        one->call->deadline = one->since + timeout_in(&one->call->space, value);
    else if (!strcmp(came->name, "grpc-encoding"))
        one->knows_encoding = !strcmp(value, "gzip") || !strcmp(value, "deflate");
}

/* nghttp2 ends both with a NUL. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name, size_t name_size,
                     const uint8_t *value, size_t size, uint8_t flags, void *context) {
    stream *one = receiving(session, frame->hd.stream_id);
    if (one)
        attempt(&one->call->space, read_header, &(arrival){one, (const char *)name, {(const char *)value, size}});
    return 0;
}

static void read_prefix(stream *one) {
    workspace *space = &one->call->space;
    for (size_t i = 1; i < GRPC_PREFIX_BYTES; i++)
        one->length = one->length << 8 | one->prefix[i];
    if (one->length > settings.most_request_bytes)
        refuse(space, CODE_RESOURCE_EXHAUSTED, TOO_LARGE, settings.most_request_bytes);
    if ((one->call->compressed = one->prefix[0]) && !one->knows_encoding)
        refuse(space, CODE_UNIMPLEMENTED, "a compressed message must have the grpc-encoding gzip or deflate");
}

static void read_data(void *context) {
    const arrival *came = context;
    stream *one = came->one;
    job *call = one->call;
    fx_string bytes = came->bytes;
    for (; bytes.size && one->prefix_size < GRPC_PREFIX_BYTES; bytes.size--) {
        one->prefix[one->prefix_size++] = (uint8_t)*bytes.data++;
        if (one->prefix_size == GRPC_PREFIX_BYTES)
            read_prefix(one);
    }
    if (bytes.size > one->length - call->body.size)
        refuse(&call->space, CODE_INVALID_ARGUMENT, "the call has more than one message");
    if (!hold(one, bytes.size))
        refuse(&call->space, CODE_UNAVAILABLE, NO_ROOM);
    put_bytes(&call->space, &call->body, bytes.data, bytes.size);
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data, size_t size,
                   void *context) {
    stream *one = receiving(session, id);
    if (one && !attempt(&one->call->space, read_data, &(arrival){one, NULL, {(const char *)data, size}}))
        submit_stream(one);
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    stream *one = receiving(session, frame->hd.stream_id);
    if (!one || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    workspace *space = &one->call->space;
    const bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (!one->is_grpc || (!space->code && one->call->method == METHOD_COUNT))
        set_failure(space, CODE_INVALID_ARGUMENT, "this port is for gRPC. REST has another");
    else if (!space->code && ends && (one->prefix_size < GRPC_PREFIX_BYTES || one->call->body.size < one->length))
        set_failure(space, CODE_INVALID_ARGUMENT, "the call ends before its message does");
    if (ends || space->code)
        submit_stream(one);
    return 0;
}

/* A client that is refused early need not send the rest. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    const int32_t id = frame->hd.stream_id;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->hd.flags & NGHTTP2_FLAG_END_STREAM &&
        !nghttp2_session_get_stream_remote_close(session, id))
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR);
    return 0;
}

static void free_stream(stream *one) {
    abandon(&one->client);
    release(one);
    LIST_REMOVE(one, link);
    free_job(one->call);
    free(one->reply.data);
    free(one);
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t reason, void *context) {
    stream *one = nghttp2_session_get_stream_user_data(session, id);
    if (one)
        free_stream(one);
    return 0;
}

void free_streams(grpc_connection *peer) {
    for (stream *one = LIST_FIRST(&peer->streams), *next; one; one = next) {
        next = LIST_NEXT(one, link);
        free_stream(one);
    }
}

bool tend_streams(grpc_connection *peer, double time) {
    const connection *base = &peer->base;
    bool is_stuck = false;
    stream *one;
    LIST_FOREACH(one, &peer->streams, link) {
        if (one->state == WATCHING) {
            is_stuck |= one->sent < one->reply.size && is_stalled(base, one->since, time);
            tend_watch(one);
        } else if (one->state == RECEIVING && (is_stalled(base, one->since, time) || time > one->call->deadline)) {
            set_failure(&one->call->space, CODE_DEADLINE_EXCEEDED, "the request came too slowly");
            submit_stream(one);
        } else if (one->state == SENDING) {
            is_stuck |= is_stalled(base, one->since, time);
        }
    }
    return !is_stuck;
}

const nghttp2_session_callbacks *stream_callbacks(void) {
    static nghttp2_session_callbacks *all;
    if (all || nghttp2_session_callbacks_new(&all))
        return all;
    nghttp2_session_callbacks_set_on_begin_headers_callback(all, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(all, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(all, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(all, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(all, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(all, on_stream_close);
    return all;
}
