#include "listeners.h"

#include <errno.h>
#include <linux/filter.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "connections.h"
#include "settings.h"

enum { REST_PORT, GRPC_PORT, GRPC_FILE, PLACE_COUNT };

static struct place {
    int socket;
    char name[NI_MAXHOST + sizeof "[]:65535"]; /* empty if it is not used */
    struct evconnlistener *listener;
} places[PLACE_COUNT];

static size_t most_sockets;

static void bind_place(struct place *to, const struct sockaddr *address, socklen_t size) {
    const int on = 1;
    to->socket = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (to->socket >= 0 && address->sa_family != AF_UNIX) {
        setsockopt(to->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        setsockopt(to->socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on); /* for a watch whose client is lost */
        setsockopt(to->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* which connections inherit */
    }
    if (to->socket < 0 || bind(to->socket, address, size))
        give_up(EXIT_FAULT, "cannot listen on %s: %m", to->name);
}

/* Of a name's addresses, one of IPv4 comes first, since that is what most clients take "localhost" for. */
static void bind_port(struct place *to, int64_t port) {
    char service[NI_MAXSERV], host[NI_MAXHOST] = "";
    snprintf(service, sizeof service, "%d", (int)port);
    struct addrinfo *found;
    const int fault = getaddrinfo(settings.host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (fault)
        give_up(EXIT_FAULT, "cannot listen on the --host '%s': %s", settings.host, gai_strerror(fault));
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found->ai_next; other && chosen->ai_family != AF_INET; other = other->ai_next)
        chosen = other->ai_family == AF_INET ? other : chosen;
    getnameinfo(chosen->ai_addr, chosen->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    snprintf(to->name, sizeof to->name, chosen->ai_family == AF_INET ? "%s:%d" : "[%s]:%d", host, (uint16_t)port);
    bind_place(to, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
}

/* A socket that nothing listens on was left by a server that was killed. */
static void bind_file(struct place *to, const char *path) {
    struct sockaddr_un address = {AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        give_up(EXIT_USAGE, "--grpc_socket_path takes at most %zu bytes", sizeof address.sun_path - 1);
    memcpy(address.sun_path, path, strlen(path));
    snprintf(to->name, sizeof to->name, "unix:%s", path);
    struct stat about;
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (!lstat(path, &about) && S_ISSOCK(about.st_mode) && probe >= 0 &&
        connect(probe, (struct sockaddr *)&address, sizeof address) && errno == ECONNREFUSED)
        unlink(path);
    close(probe);
    bind_place(to, (struct sockaddr *)&address, sizeof address);
}

/* Connections must leave files for loading a model. */
static void raise_file_limit(void) {
    enum { OWN_FILES = 64 };
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t spare = OWN_FILES + 2 * MOST_CLOSING, wanted = (rlim_t)settings.most_connections + spare;
    limit.rlim_cur = most_sockets = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit))
        give_up(EXIT_FAULT, "cannot set the limit on open files: %m");
    if (most_sockets == wanted)
        return;
    settings.most_connections = (int64_t)(most_sockets > 2 * spare ? most_sockets - spare : most_sockets / 2);
    say("warning: the limit on open files allows only %d connections", (int)settings.most_connections);
}

void bind_listeners(void) {
    raise_file_limit();
    if (settings.rest_port)
        bind_port(&places[REST_PORT], settings.rest_port);
    if (settings.grpc_port)
        bind_port(&places[GRPC_PORT], settings.grpc_port);
    if (settings.socket_path)
        bind_file(&places[GRPC_FILE], settings.socket_path);
}

static void resume(evutil_socket_t none, short what, void *context) {
    for (int i = 0; i < PLACE_COUNT; i++)
        if (places[i].listener)
            evconnlistener_enable(places[i].listener);
}

/* With no file to spare, the loop would spin on the connection that waits. */
static void pause_accepting(struct evconnlistener *listener, void *context) {
    static const struct timeval pause = {0, 20000};
    if (!event_base_once(server_loop, -1, EV_TIMEOUT, resume, NULL, &pause))
        evconnlistener_disable(listener);
}

void start_listening(void) {
    for (int i = 0; i < PLACE_COUNT; i++) {
        struct place *to = &places[i];
        if (!*to->name)
            continue;
        to->listener = evconnlistener_new(server_loop, accept_grpc, NULL, LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN, to->socket);
        if (!to->listener)
            give_up(EXIT_FAULT, "cannot listen on %s: %m", to->name);
        evconnlistener_set_error_cb(to->listener, pause_accepting);
        if (i == REST_PORT)
            serve_rest(to->listener, most_sockets);
        const bool is_local =
            !strncmp(to->name, "127.", strlen("127.")) || !strncmp(to->name, "[::1]", strlen("[::1]"));
        say("listening for %s on %s%s", i == REST_PORT ? "REST" : "gRPC", to->name,
            is_local ? ", for this machine alone. --host=0.0.0.0 lets others in" : "");
    }
    if (!settings.rest_port)
        say("there is no REST, health route or metrics without --rest_api_port");
}

void ignore_new_clients(void) {
    enum { FLAGS_OFFSET = 13, SYN = 0x02 }; /* in TCP's header. The wheel's glibc has no names for them. */
    struct sock_filter drop_syn[] = {BPF_STMT(BPF_LD | BPF_B | BPF_ABS, FLAGS_OFFSET),
                                     BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, SYN, 0, 1), BPF_STMT(BPF_RET | BPF_K, 0),
                                     BPF_STMT(BPF_RET | BPF_K, UINT32_MAX)};
    const struct sock_fprog filter = {COUNT(drop_syn), drop_syn};
    for (int i = REST_PORT; i <= GRPC_PORT; i++)
        if (places[i].listener)
            setsockopt(places[i].socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}

void stop_listening(void) {
    stop_rest();
    if (places[GRPC_FILE].listener)
        unlink(settings.socket_path);
    for (int i = 0; i < PLACE_COUNT; i++) {
        if (places[i].listener && i != REST_PORT)
            evconnlistener_free(places[i].listener);
        if (places[i].listener)
            close_after_pass(places[i].socket);
        places[i].listener = NULL;
    }
}
