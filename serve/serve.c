/* The server's life: it loads, listens, and on a signal finishes what it has begun. */
#include "serve.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "connections.h"
#include "listeners.h"
#include "loop.h"
#include "settings.h"
#include "watcher.h"

static int stop_bell;
static struct event *ticker;

static void on_signal(int number) {
    const int saved = errno;
    stopping = true;
    eventfd_write(stop_bell, 1);
    errno = saved;
}

/* A second signal ends the process at once. */
static void catch_signals(void) {
    const struct sigaction once = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    if ((stop_bell = eventfd(0, EFD_CLOEXEC)) < 0)
        give_up(EXIT_FAULT, "cannot make an event loop: %m");
    sigaction(SIGTERM, &once, NULL);
    sigaction(SIGINT, &once, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static void on_tick(evutil_socket_t none, short what, void *context) {
    tend_connections();
    if (is_draining() && !has_connections() && !current_load.jobs)
        end_loop();
}

static const struct timeval moment = {0, 10000};

static void drain(evutil_socket_t none, short what, void *context) {
    stop_listening();
    start_draining();
    event_add(ticker, &moment);
}

static void on_stop(evutil_socket_t bell, short what, void *context) {
    say("stopping, once the requests in flight are answered");
    ignore_new_clients();
    if (event_base_once(server_loop, -1, EV_TIMEOUT, drain, NULL, &moment))
        drain(-1, 0, NULL);
}

static void read_files(void *space) {
    if (settings.batching && settings.batching_file)
        read_config(space, settings.batching_file, read_batching, &settings);
    if (settings.monitoring_file)
        read_config(space, settings.monitoring_file, read_monitoring, &settings);
}

int serve(int count, char **arguments) {
    static workspace lasting;
    static const struct timeval tick = {0, 250000};
    read_flags(count, arguments);
    if (!attempt(&lasting, read_files, &lasting))
        give_up(EXIT_FAULT, "%s", failure_message(&lasting));
    bind_listeners();
    catch_signals();
    set_up_dispatch();
    start_watcher();
    if (!stopping)
        start_listening();
    event_add(ticker = needed(event_new(server_loop, -1, EV_PERSIST, on_tick, NULL)), &tick);
    event_base_once(server_loop, stop_bell, EV_READ, on_stop, NULL, NULL);
    run_loop();
    stop_watcher();
    return 0;
}
