/* The server's limits. Those whose names start with USUAL have flags. docs/serving.md lists them for users. */
#pragma once

#include <stddef.h>

#define MEBIBYTES(count) ((size_t)(count) << 20)

/* One request, before and after it is decompressed. 32 images of 224 x 224 x 3 floats are 96 MB as JSON. */
#define USUAL_REQUEST_BYTES MEBIBYTES(128)

/* All the requests and replies that the connections hold at once. */
#define USUAL_BUFFERED_BYTES MEBIBYTES(512)

/* What a connection may hold even past that, so that large uploads cannot shut out small requests. */
#define FREE_CONNECTION_BYTES ((size_t)64 << 10)

/* The parsed requests, their tensors and their replies, for each byte that one request may have. A number of JSON takes
 * 16 bytes beside its element, and has about 20 characters. */
#define DECODED_FACTOR 8

/* Decoded requests that wait for a batch. Past it, they run alone. */
#define MOST_BATCHED_BYTES MEBIBYTES(256)

enum {
    USUAL_CONNECTIONS = 4096,
    USUAL_QUEUED_REQUESTS = 4096, /* so that one request on each connection is never refused */
    USUAL_IDLE_SECONDS = 75,      /* more than the minute after which most load balancers give up a connection */
    IDLE_TIMES_FOR_TRANSFER = 4,  /* a request or a reply that trickles is cut off after this many idle times */
    STALL_SECONDS_AT_EXIT = 5,    /* the idle time of an unfinished transfer, once the server is stopping */
    MOST_HEADER_BYTES = 64 << 10, /* of HTTP/1.1, with room for a proxy's tokens and cookies */
    MOST_STREAMS = 256,           /* calls at once on one connection of gRPC. Clients queue the rest */
    MOST_CLOSING = 256,           /* closed connections that are still read, so that their clients get the reply */
    MOST_SELECTIONS = 16,         /* output filters of a signature that get programs. Others compute all outputs */
    MOST_ENDED_VERSIONS = 16,     /* unloaded versions that a model's status remembers */
    MOST_WARM_UP_REQUESTS = 1000, /* as in Serving */
    MOST_CONFIG_DEPTH = 32,       /* messages inside one another, since the parser recurses. Real files have 5 */
    MOST_CONFIG_BYTES = 16 << 20,
    MOST_AXES = 32 /* of a TensorProto, which is more than the library takes */
};
