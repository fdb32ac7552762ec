/* The gRPC port's connections: bytes to and from nghttp2. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "http2.h"

enum {
    WINDOW_BYTES = 8 << 20,
    FRAME_BYTES = 1 << 20,
    CHUNK_BYTES = 256 << 10 /* of one read or write */
};

static void close_connection(grpc_connection *peer) {
    nghttp2_session_del(peer->session);
    free_streams(peer);
    forget_connection(&peer->base);
    if (peer->readable)
        event_free(peer->readable);
    if (peer->writable)
        event_free(peer->writable);
    close_gently(peer->socket);
    clear_workspace(&peer->space);
    free(peer->unsent.data);
    free(peer);
}

static void gather_frames(void *context) {
    grpc_connection *peer = context;
    const uint8_t *frame;
    peer->sent = peer->unsent.size = 0;
    for (ssize_t size; peer->unsent.size < CHUNK_BYTES && (size = nghttp2_session_mem_send(peer->session, &frame));) {
        if (size < 0)
            refuse(&peer->space, CODE_INTERNAL, "%s", nghttp2_strerror((int)size));
        put_bytes(&peer->space, &peer->unsent, frame, (size_t)size);
    }
}

/* A client that does not read is not read either, since its frames would queue up replies. */
static void set_blocked(grpc_connection *peer, bool blocked) {
    if (blocked != peer->is_blocked) {
        event_del(blocked ? peer->readable : peer->writable);
        event_add(blocked ? peer->writable : peer->readable, NULL);
    }
    peer->is_blocked = blocked;
}

static void on_writable(evutil_socket_t socket, short what, void *context) {
    grpc_connection *peer = context;
    for (;;) {
        if (peer->sent == peer->unsent.size && !attempt(&peer->space, gather_frames, peer))
            break;
        if (!peer->unsent.size) {
            if (!nghttp2_session_want_read(peer->session) && !nghttp2_session_want_write(peer->session))
                break;
            if (peer->unsent.capacity > FREE_CONNECTION_BYTES / 4) {
                free(peer->unsent.data);
                peer->unsent = (byte_buffer){0};
            }
            set_blocked(peer, false);
            return;
        }
        const ssize_t count =
            send(socket, peer->unsent.data + peer->sent, peer->unsent.size - peer->sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EAGAIN)
            break;
        if (count < 0) {
            set_blocked(peer, true);
            return;
        }
        peer->sent += (size_t)count;
        peer->base.last_traffic = now();
    }
    close_connection(peer);
}

static void on_readable(evutil_socket_t socket, short what, void *context) {
    static uint8_t bytes[CHUNK_BYTES];
    grpc_connection *peer = context;
    const ssize_t count = recv(socket, bytes, sizeof bytes, 0);
    if (count < 0 && errno == EAGAIN)
        return;
    peer->base.last_traffic = now();
    if (count <= 0 || nghttp2_session_mem_recv(peer->session, bytes, (size_t)count) < 0)
        close_connection(peer);
    else if (nghttp2_session_want_write(peer->session) || !nghttp2_session_want_read(peer->session))
        flush_soon(peer);
}

/* The first GOAWAY stops new calls, and the second names the last one that is taken. */
static void dismiss(grpc_connection *peer, bool finally) {
    if (!peer->is_warned)
        nghttp2_submit_shutdown_notice(peer->session);
    else if (finally && !peer->is_dismissed)
        peer->is_dismissed =
            !nghttp2_submit_goaway(peer->session, NGHTTP2_FLAG_NONE,
                                   nghttp2_session_get_last_proc_stream_id(peer->session), NGHTTP2_NO_ERROR, NULL, 0);
    peer->is_warned = true;
    flush_soon(peer);
}

static void tend(connection *base, double time) {
    grpc_connection *peer = (grpc_connection *)base;
    if (!tend_streams(peer, time) || (peer->is_blocked && is_stalled(base, base->last_traffic, time)))
        close_connection(peer);
    else if (is_draining() || peer->is_warned ||
             (LIST_EMPTY(&peer->streams) && is_stalled(base, base->last_traffic, time)))
        dismiss(peer, !is_draining() || is_past_last_call(time));
}

/* Closed streams would be kept for their priorities, which gRPC does not use. */
static bool start_session(grpc_connection *peer) {
    static const nghttp2_settings_entry entries[] = {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MOST_STREAMS},
                                                     {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES},
                                                     {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, FRAME_BYTES},
                                                     {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1}};
    return stream_callbacks() && !nghttp2_session_server_new(&peer->session, stream_callbacks(), peer) &&
           !nghttp2_submit_settings(peer->session, NGHTTP2_FLAG_NONE, entries, COUNT(entries)) &&
           !nghttp2_session_set_local_window_size(peer->session, NGHTTP2_FLAG_NONE, 0, 2 * WINDOW_BYTES);
}

/* One that is closed at once is UNAVAILABLE to its client. */
void accept_grpc(struct evconnlistener *listener, evutil_socket_t socket, struct sockaddr *address, int size,
                 void *context) {
    grpc_connection *peer = malloc(sizeof *peer);
    if (!peer) {
        close(socket);
        return;
    }
    *peer = (grpc_connection){{.tend = tend}, .socket = socket};
    if (admit_connection(&peer->base) && start_session(peer) &&
        (peer->readable = event_new(server_loop, socket, EV_READ | EV_PERSIST, on_readable, peer)) &&
        (peer->writable = event_new(server_loop, socket, EV_WRITE | EV_PERSIST, on_writable, peer))) {
        event_add(peer->readable, NULL);
        flush_soon(peer);
    } else {
        close_connection(peer);
    }
}
