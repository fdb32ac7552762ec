/* All that a client sends on one connection to the server, in HTTP/1.1 or, after its preface, in HTTP/2. */
#include <signal.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "connections.h"
#include "harness.h"
#include "served.h"
#include "workers.h"

static struct {
    struct sockaddr_un address;
    socklen_t size;
} places[ENTRANCE_COUNT];

/* An address of no length has the kernel pick a name, which is in no folder. */
static struct evconnlistener *listen_for(entrance way) {
    places[way].address.sun_family = AF_UNIX;
    struct sockaddr *address = (struct sockaddr *)&places[way].address;
    struct evconnlistener *listener =
        needed(evconnlistener_new_bind(server_loop, accept_grpc, NULL, 0, -1, address, sizeof(sa_family_t)));
    places[way].size = sizeof places[way].address;
    getsockname(evconnlistener_get_fd(listener), address, &places[way].size);
    return listener;
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    enum { MOST_SOCKETS = 1024 };
    signal(SIGPIPE, SIG_IGN);
    load_served_model();
    settings.rest_threads = settings.grpc_threads = 1;
    set_up_dispatch();
    serve_rest(listen_for(REST), MOST_SOCKETS);
    listen_for(GRPC);
    return 0;
}

static void run_pass(int flags) {
    event_base_loop(server_loop, flags);
    wake_worker();
}

/* Until no job is left and nothing more comes, or for a tenth of a second. */
static void read_replies(int client) {
    char reply[4096];
    const double end = now() + 0.1;
    for (int quiet = 0; quiet < 3 && now() < end;) {
        run_pass(EVLOOP_NONBLOCK);
        quiet = recv(client, reply, sizeof reply, 0) > 0 || current_load.jobs ? 0 : quiet + 1;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const entrance way = size >= 3 && !memcmp(data, "PRI", 3) ? GRPC : REST;
    const int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (client < 0 || connect(client, (struct sockaddr *)&places[way].address, places[way].size))
        abort();
    const size_t first = size % 2 ? size : size * 2 / 3;
    send(client, data, first, 0);
    run_pass(EVLOOP_NONBLOCK);
    send(client, data + first, size - first, 0);
    if (size % 7) /* or else it leaves at once */
        read_replies(client);
    tend_connections();
    close(client);
    while (has_connections() || current_load.jobs)
        run_pass(EVLOOP_ONCE);
    if (current_load.buffered_bytes)
        abort();
    return 0;
}
