/* A connection of HTTP/2, as http2.c and http2_streams.c share it. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "connections.h"

typedef struct {
    connection base;
    nghttp2_session *session;
    int socket;
    struct event *readable, *writable;
    LIST_HEAD(, stream) streams;
    workspace space;
    byte_buffer unsent;
    size_t sent;
    bool is_blocked, is_warned, is_dismissed;
} grpc_connection;

static inline void flush_soon(grpc_connection *peer) {
    event_active(peer->writable, EV_WRITE, 0);
}

/* For a session whose user data is its connection. NULL if memory runs out. */
const nghttp2_session_callbacks *stream_callbacks(void);

/* Refuses requests that have stalled, and updates watches. False if the client has stopped reading a reply. */
bool tend_streams(grpc_connection *peer, double time);

void free_streams(grpc_connection *peer);
