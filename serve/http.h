/* A connection of HTTP/1.1, as http_connection.c and http.c share it. */
#pragma once

#include "connections.h"

typedef struct {
    connection base;
    waiter client;
    struct bufferevent *stream; /* with a reference of our own */
    struct evhttp_connection *own;
    struct evhttp_request *request;
    struct event *soon; /* for what cannot be done from within libevent's calls */
    enum { IDLE, RECEIVING, WAITING, SENDING } state;
    double since;
    bool is_extra, is_too_large, is_too_full; /* reasons for which it is about to be refused */
    bool is_refused;
    bool is_reading, is_submitting; /* within a call of libevent's */
} http_connection;

static inline http_connection *peer_of(waiter *client) {
    return (http_connection *)((char *)client - offsetof(http_connection, client));
}

/* Answers or submits `peer->request`. */
void take_request(http_connection *peer);

/* What is left in the input is the start of the next request. */
void release_all_but_input(http_connection *peer);

/* Of the reply that `peer->request` holds. */
void start_sending(http_connection *peer, int status);

/* Without a pass of the loop to learn that the socket has room. It may close the connection. */
void write_now(http_connection *peer);
