/* The limits that connections of both protocols share. All of this is for the event loop's thread. */
#pragma once

#include <event2/listener.h>

#include "dispatch.h"

typedef struct connection {
    LIST_ENTRY(connection) link;
    /* Called now and then, to close it if it is idle or stalled, or if the server is stopping. */
    void (*tend)(struct connection *self, double time);
    size_t held;
    double last_traffic;
} connection;

/* Lists it in any case. False if that is one too many. */
bool admit_connection(connection *peer);
void forget_connection(connection *peer);
void tend_connections(void);
bool has_connections(void);

/* Counts bytes of requests and replies. False, with nothing counted, if the server holds too many. */
bool hold_bytes(connection *peer, size_t count);
void release_bytes(connection *peer, size_t count);
#define NO_ROOM "the server holds too many bytes of requests and replies. Try again later"
#define TOO_LARGE "the request is over the limit of %zu bytes, which --max_request_bytes sets"

/* Whether a request or a reply, whose transfer started at that time, should be cut off. */
bool is_stalled(const connection *peer, double started, double time);

/* From when the listeners are closed, connections end as soon as they have their replies. */
void start_draining(void);
bool is_draining(void);

/* Whether the server has been stopping for so long that what was sent before then has come. */
bool is_past_last_call(double time);

/* Closes a socket once the client has. A close with unread bytes would reset it, and the client lose the reply. */
void close_gently(int socket);

/* ---- http_connection.c and http2.c ---- */

/* The listener is then the protocol's own, until stop_rest. Every socket's number is below `most_sockets`. */
void serve_rest(struct evconnlistener *listener, size_t most_sockets);
void stop_rest(void);

void accept_grpc(struct evconnlistener *listener, evutil_socket_t socket, struct sockaddr *address, int size,
                 void *context);
