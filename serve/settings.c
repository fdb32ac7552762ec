#include "settings.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "bounds.h"

server_settings settings = {.host = "127.0.0.1",
                            .grpc_port = 8500,
                            .rest_port = -1,
                            .rest_timeout_ms = 30000,
                            .load_retries = 5,
                            .retry_micros = 60000000,
                            .most_connections = USUAL_CONNECTIONS,
                            .most_queued = USUAL_QUEUED_REQUESTS,
                            .poll_seconds = 1,
                            .idle_seconds = USUAL_IDLE_SECONDS,
                            .most_request_bytes = USUAL_REQUEST_BYTES,
                            .most_buffered_bytes = USUAL_BUFFERED_BYTES,
                            .warm_up = true,
                            .most_batch_rows = 1000,
                            .most_waiting_batches = 10,
                            .metrics_path = "/monitoring/prometheus/metrics"};

static const char *tls_file;
static bool wants_alts, wants_help, wants_version;

typedef enum { TEXT, SWITCH, INTEGER, SECONDS, BYTES } value_kind;

typedef struct {
    const char *name;
    value_kind kind;
    void *place;                 /* NULL for a flag of Serving that changes nothing here */
    const char *value, *purpose; /* for the help */
    double least, most;
} flag;

enum { MOST_PORT = 65535, MOST_THREADS = 4096, MOST_COUNT = 1 << 30 };

static const flag flags[] = {
    {"model_name", TEXT, &settings.model_name, "NAME", "default: the name of MODEL's folder, or else 'default'"},
    {"model_base_path", TEXT, &settings.base_path, "FOLDER", "a folder of numbered versions, in place of MODEL"},
    {"model_config_file", TEXT, &settings.config_file, "FILE", "several models, with version policies and labels"},
    {"host", TEXT, &settings.host, "ADDRESS", "default: 127.0.0.1. For other machines, 0.0.0.0 or ::"},
    {"port", INTEGER, &settings.grpc_port, "PORT", "for gRPC; default: 8500. 0 is none", 0, MOST_PORT},
    {"rest_api_port", INTEGER, &settings.rest_port, "PORT", "default: 8501 with MODEL, and else none", 0, MOST_PORT},
    {"grpc_socket_path", TEXT, &settings.socket_path, "FILE", "a UNIX socket for gRPC"},
    {"rest_api_timeout_in_ms", INTEGER, &settings.rest_timeout_ms, "MS", "default: 30000. 0 is none", 0, INFINITY},
    {"rest_api_enable_cors_support", SWITCH, &settings.cors, "", "let any web page call the server"},
    {"enable_serialization_as_tensor_content", SWITCH, &settings.tensor_content, "", "reply with tensor_content"},
    {"enable_batching", SWITCH, &settings.batching, "", "join requests where rows do not affect one another"},
    {"batching_parameters_file", TEXT, &settings.batching_file, "FILE", "the batches' size and wait"},
    {"monitoring_config_file", TEXT, &settings.monitoring_file, "FILE", "move or turn off the Prometheus metrics"},
    {"file_system_poll_wait_seconds", SECONDS, &settings.poll_seconds, "SECONDS",
     "between looks for versions; default: 1. 0 looks once", -INFINITY, MOST_COUNT},
    {"model_config_file_poll_wait_seconds", SECONDS, &settings.config_poll_seconds, "SECONDS",
     "between readings of that file; default: once", -INFINITY, MOST_COUNT},
    {"max_num_load_retries", INTEGER, &settings.load_retries, "COUNT",
     "while a version's files stay the same; default: 5", -INFINITY, INFINITY},
    {"load_retry_interval_micros", INTEGER, &settings.retry_micros, "MICROS", "default: a minute", -INFINITY, INFINITY},
    {"enable_model_warmup", SWITCH, &settings.warm_up, "", "run a version before it serves; default: true"},
    {"num_request_iterations_for_warmup", INTEGER, &settings.warm_up_rounds, "COUNT", "default: 1", -INFINITY,
     INFINITY},
    {"saved_model_tags", TEXT, &settings.tags, "TAG,...", "pick one of a SavedModel's graphs"},
    {"rest_api_num_threads", INTEGER, &settings.rest_threads, "COUNT",
     "REST's requests that run at once; default: 4 for each processor", 0, MOST_THREADS},
    {"grpc_max_threads", INTEGER, &settings.grpc_threads, "COUNT", "the same for gRPC", 0, MOST_THREADS},
    {"threads", INTEGER, &settings.threads, "COUNT", "of one run; default: the processors", 0, MOST_THREADS},
    {"tensorflow_intra_op_parallelism", INTEGER, &settings.threads, "COUNT", "the same", 0, MOST_THREADS},
    {"tensorflow_session_parallelism", INTEGER, &settings.threads, "COUNT", "the same", 0, MOST_THREADS},
    {"device", TEXT, &settings.device, "NAME", "cpu, which is the default, cuda or such as cuda:1"},
    {"weights", TEXT, &settings.weights, "DTYPE", "round the matrices to int8 or bfloat16"},
    {"memory-limit", BYTES, &settings.memory_limit, "BYTES", "cap what each version holds, as in 512M or 2G"},
    {"time-limit", SECONDS, &settings.time_limit, "SECONDS", "stop loading, or a run, after this long", 1e-9, INFINITY},
    {"max_request_bytes", BYTES, &settings.most_request_bytes, "BYTES", "default: 128M"},
    {"max_buffered_bytes", BYTES, &settings.most_buffered_bytes, "BYTES", "of all connections; default: 512M"},
    {"max_decoded_bytes", BYTES, &settings.most_decoded_bytes, "BYTES", "of all requests being worked on; default: 1G"},
    {"max_connections", INTEGER, &settings.most_connections, "COUNT", "default: 4096", 1, MOST_COUNT},
    {"max_queued_requests", INTEGER, &settings.most_queued, "COUNT", "of each protocol; default: 4096", 0, MOST_COUNT},
    {"idle_timeout_seconds", SECONDS, &settings.idle_seconds, "SECONDS", "default: 75", 1e-3, MOST_COUNT},
    {"help", SWITCH, &wants_help, "", "print this"},
    {"version", SWITCH, &wants_version, "", "print the version"},
    {"tags", TEXT, &settings.tags},
    {"ssl_config_file", TEXT, &tls_file},
    {"use_alts_credentials", SWITCH, &wants_alts},
    {"allow_version_labels_for_unavailable_models", SWITCH},
    {"enable_grpc_healthcheck_service", SWITCH},
    {"enable_per_model_batching_parameters", SWITCH},
    {"enable_profiler", SWITCH},
    {"enable_signature_method_name_check", SWITCH},
    {"flush_filesystem_caches", SWITCH},
    {"prefer_tflite_model", SWITCH},
    {"remove_unused_fields_from_bundle_metagraph", SWITCH},
    {"skip_initialize_tpu", SWITCH},
    {"use_tflite_model", SWITCH},
    {"xla_cpu_compilation_enabled", SWITCH},
    {"xla_gpu_compilation_enabled", SWITCH},
    {"grpc_channel_arguments", TEXT},
    {"mixed_precision", TEXT},
    {"num_load_threads", TEXT},
    {"num_tflite_interpreters", TEXT},
    {"num_tflite_interpreters_per_pool", TEXT},
    {"num_tflite_pools", TEXT},
    {"num_unload_threads", TEXT},
    {"per_process_gpu_memory_fraction", TEXT},
    {"platform_config_file", TEXT},
    {"tensorflow_inter_op_parallelism", TEXT},
    {"tensorflow_session_config_file", TEXT},
    {"thread_pool_factory_config_file", TEXT},
};

static void print_help(void) {
    printf("usage: flexor serve [MODEL] [OPTION...]\n\n"
           "To serve models to the clients of TensorFlow Serving, over REST and gRPC.\n\n");
    for (const flag *one = flags; one->purpose; one++)
        printf("  --%s %-*s %s\n", one->name, 43 - (int)strlen(one->name), one->value, one->purpose);
    printf("\nMODEL is a SavedModel's folder, a folder of numbered versions, or a graph file.\n"
           "Serving's other flags are ignored with a warning, except those for TLS and ALTS, which are refused.\n");
}

/* Serving's flags have underscores and the command's have hyphens, so either is taken for the other. */
static const flag *find_flag(const char *name, size_t length) {
    for (const flag *one = flags; one < flags + COUNT(flags); one++) {
        size_t same = 0;
        while (same < length && one->name[same] &&
               (name[same] == one->name[same] || (strchr("-_", name[same]) && strchr("-_", one->name[same]))))
            same++;
        if (same == length && !one->name[same])
            return one;
    }
    give_up(EXIT_USAGE, "there is no option --%.*s. See `flexor serve --help`", (int)length, name);
}

static bool is_true(const char *text) {
    return !strcasecmp(text, "true") || !strcmp(text, "1");
}

static bool is_truth_value(const char *text) {
    return is_true(text) || !strcasecmp(text, "false") || !strcmp(text, "0");
}

static double number_for(const flag *given, const char *text) {
    char *end;
    const double value = strtod(text, &end);
    if (end == text || *end || !(fabs(value) < 0x1p62) || (given->kind == INTEGER && value != floor(value)))
        give_up(EXIT_USAGE, "--%s takes a %snumber, not '%s'", given->name, given->kind == INTEGER ? "whole " : "",
                text);
    if (value < given->least || value > given->most)
        give_up(EXIT_USAGE, "--%s must be at %s %.10g, not %s", given->name, value < given->least ? "least" : "most",
                value < given->least ? given->least : given->most, text);
    return value;
}

static void apply(const flag *given, const char *text) {
    if (given->kind == SWITCH && !is_truth_value(text))
        give_up(EXIT_USAGE, "--%s takes true or false, not '%s'", given->name, text);
    if (!given->place) {
        say("warning: --%s is ignored. It changes nothing in Flexor", given->name);
        return;
    }
    switch (given->kind) {
    case TEXT: *(const char **)given->place = *text ? text : NULL; break;
    case SWITCH: *(bool *)given->place = is_true(text); break;
    case INTEGER: *(int64_t *)given->place = (int64_t)number_for(given, text); break;
    case SECONDS: *(double *)given->place = number_for(given, text); break;
    case BYTES:
        if (!(*(size_t *)given->place = parse_byte_count(text)))
            give_up(EXIT_USAGE, "--%s takes a positive number, with K, M, G or T if need be, not '%s'", given->name,
                    text);
    }
}

static void read_arguments(int count, char **arguments) {
    for (int i = 0; i < count; i++) {
        const char *word = strcmp(arguments[i], "-h") != 0 ? arguments[i] : "--help";
        if (strncmp(word, "--", 2) != 0) {
            if (settings.model)
                give_up(EXIT_USAGE, "'%s' is a second MODEL. For several, use --model_config_file", word);
            settings.model = word;
            continue;
        }
        const char *equals = strchrnul(word, '='), *next = i + 1 < count ? arguments[i + 1] : NULL;
        const flag *given = find_flag(word + 2, (size_t)(equals - word - 2));
        if (*equals)
            apply(given, equals + 1);
        else if (given->kind == SWITCH && !(next && is_truth_value(next)))
            apply(given, "true");
        else if (next && strncmp(next, "--", 2) != 0)
            apply(given, arguments[++i]);
        else
            give_up(EXIT_USAGE, "%s needs a value", word);
    }
}

static void usable(fx_status status) {
    if (!status)
        return;
    say("%s", fx_status_message(status));
    fx_status_free(status);
    exit(EXIT_USAGE);
}

static void make_options(void) {
    usable(fx_options_new(&settings.options));
    fx_options_set_threads(settings.options, (int)settings.threads);
    fx_options_set_memory_limit(settings.options, settings.memory_limit);
    fx_options_set_time_limit(settings.options, settings.time_limit);
    usable(settings.device ? fx_options_set_device(settings.options, settings.device) : FX_OK);
    usable(settings.weights ? fx_options_set_weights(settings.options, settings.weights) : FX_OK);
    if (!settings.tags)
        return;
    char *copy = needed(strdup(settings.tags)), *rest = copy;
    const char **tags = needed(calloc(strlen(copy) + 1, sizeof *tags));
    size_t count = 0;
    while (rest)
        tags[count++] = strsep(&rest, ",");
    usable(fx_options_set_tags(settings.options, count, tags));
    free((void *)tags);
    free(copy);
}

static void check_together(void) {
    if (tls_file || wants_alts)
        give_up(EXIT_USAGE, "--%s is refused: Flexor has no %s, and would serve in plain text. Put it behind a proxy",
                tls_file ? "ssl_config_file" : "use_alts_credentials", tls_file ? "TLS" : "ALTS");
    if (!settings.model && !settings.base_path && !settings.config_file)
        give_up(EXIT_USAGE, "give a MODEL, --model_base_path or --model_config_file. See `flexor serve --help`");
    if (settings.model && (settings.base_path || settings.config_file))
        give_up(EXIT_USAGE, "give either a MODEL or --%s",
                settings.base_path ? "model_base_path" : "model_config_file");
    if (!settings.host)
        give_up(EXIT_USAGE, "--host needs an address");
    if (!settings.grpc_port && !settings.rest_port && !settings.socket_path)
        give_up(EXIT_USAGE, "there is nothing to listen on: give --port or --rest_api_port");
    if (settings.grpc_port && settings.grpc_port == settings.rest_port)
        give_up(EXIT_USAGE, "--port and --rest_api_port must differ");
    if (settings.batching_file && !settings.batching)
        say("warning: --batching_parameters_file is ignored without --enable_batching");
}

void read_flags(int count, char **arguments) {
    enum { USUAL_REST_PORT = 8501, WORKERS_PER_PROCESSOR = 4 };
    read_arguments(count, arguments);
    if (wants_help || wants_version) {
        if (wants_help)
            print_help();
        else
            printf("flexor %s\n", fx_version());
        exit(0);
    }
    if (settings.rest_port < 0)
        settings.rest_port = settings.model ? USUAL_REST_PORT : 0;
    check_together();
    make_options();
    cpu_set_t allowed;
    settings.batch_threads = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
    if (!settings.rest_threads)
        settings.rest_threads = WORKERS_PER_PROCESSOR * settings.batch_threads;
    if (!settings.grpc_threads)
        settings.grpc_threads = WORKERS_PER_PROCESSOR * settings.batch_threads;
    if (settings.most_buffered_bytes < settings.most_request_bytes)
        settings.most_buffered_bytes = settings.most_request_bytes;
    if (!settings.most_decoded_bytes)
        settings.most_decoded_bytes =
            DECODED_FACTOR * (size_t)fmin(fmax((double)settings.most_request_bytes, USUAL_REQUEST_BYTES), 0x1p56);
    settings.decoded_limit = needed(new_shared_limit(settings.most_decoded_bytes));
}
