/* The flexor command: its arguments and its help. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "serve.h"

typedef struct {
    const char *name, *operands;
    int operand_count;
    int (*run)(const request *asked);
    const char *flags, *purpose;
} command;

static const command commands[] = {
    {"show", "MODEL", 1, show_command, "sTOSiIb",
     "list the signatures and functions, and a run command ready to paste"},
    {"run", "MODEL", 1, run_command, "sTOSiIbRBodw", "run the model, and print or save its outputs"},
    {"serve", "MODEL", 1, NULL, "", "serve it to the clients of TensorFlow Serving, over REST and gRPC"},
    {"shapes", "MODEL", 1, shapes_command, "sTOSiIbmH", "list every tensor, with its shape as formulas"},
    {"check", "MODEL", 1, check_command, "sTOSiIb", "list the sizes that work, and what is wrong or cannot run"},
    {"why", "MODEL TENSOR", 2, why_command, "sTOSiIb", "say where each size of a tensor comes from"},
    {"bench", "MODEL", 1, bench_command, "sTOSiIbrpdw", "time loading and running, on given or made-up inputs"},
    {"ops", "", 0, ops_command, "", "list the TensorFlow op types that are supported"},
    {"compat-dir", "", 0, compat_dir_command, "", "print the folder of the replacement for libtensorflow"},
    {0},
};

static const char common_flags[] = "jtMLhV";

static const struct flag {
    char letter;
    const char *name, *value, *purpose;
} flags[] = {
    {'i', "input", "NAME=VALUE", "an input: a .npy or .json file, a number, JSON such as [[1,2]], or text"},
    {'I', "inputs", "FILE", "inputs by name in a .npz or .json file, or a request to TensorFlow Serving; - is stdin"},
    {'b', "bytes", "NAME=FILE", "a file's bytes, such as an image, for an input of strings; repeat it for a batch"},
    {'R', "records", "FILE", "score each record of a JSON Lines or TFRecord file; --inputs knows them by ending"},
    {'B', "batch-size", "COUNT", "records in one run; default: up to 64 if rows do not affect one another, else 1"},
    {'o', "out", "FILE", "save the outputs to a .npz file, the only one to a .npy file, or scores as JSON Lines"},
    {'S', "shape", "NAME=SIZES", "fix, name or tie a tensor's sizes, as in x=batch,12,?"},
    {'m', "match", "PATTERN", "only tensors whose names hold this text, or fit this glob"},
    {'H', "html", "FILE", "write a page that shows the graph"},
    {'r', "runs", "COUNT", "default: as many as fit in a second"},
    {'p', "profile", NULL, "list the time by TensorFlow node"},
    {'d', "device", "NAME", "cpu, which is the default, cuda or such as cuda:1"},
    {'w', "weights", "DTYPE", "round the matrices to int8 or bfloat16; default: float32, which rounds none"},
    {'s', "signature", "NAME", "or a function's; default: serving_default, or the only one"},
    {'T', "tags", "TAG,...", "pick one of a SavedModel's graphs"},
    {'O', "output", "NAME", "one of the outputs, or any tensor; may be repeated"},
    {'j', "json", NULL, "print JSON"},
    {'t', "threads", "COUNT", "default: the processors that this process may use"},
    {'M', "memory-limit", "BYTES", "cap what the model holds, as in 512M or 2G"},
    {'L', "time-limit", "SECONDS", "stop loading, or a run, after this long"},
    {'h', "help", NULL, "print this"},
    {'V', "version", NULL, "print the version"},
    {0},
};

static bool takes(const command *chosen, int letter) {
    return strchr(common_flags, letter) || (chosen && strchr(chosen->flags, letter));
}

static void print_help(const command *chosen) {
    if (chosen) {
        printf("usage: flexor %s %s [OPTION...]\n\nTo %s.\n", chosen->name, chosen->operands, chosen->purpose);
    } else {
        printf("usage: flexor COMMAND [OPTION...]\n\nRuns TensorFlow graphs without TensorFlow.\n\n");
        for (const command *one = commands; one->name; one++)
            printf("  %-22s%s\n", formatted("%s %s", one->name, one->operands), one->purpose);
    }
    printf("\n");
    for (const struct flag *flag = flags; flag->name; flag++)
        if (takes(chosen, flag->letter))
            printf("  %-22s%s\n", formatted("--%s %s", flag->name, flag->value ? flag->value : ""), flag->purpose);
    if (!chosen)
        printf("\n`flexor COMMAND --help` lists a command's own options.");
    printf("\nMODEL is a SavedModel's folder, its saved_model.pb, a folder of numbered versions, or a graph file.\n"
           "The exit status is 0 for success, 1 for a fault in the model or data, and 2 for wrong usage.\n");
}

static int positive(const char *flag, const char *text) {
    char *end;
    long count = strtol(text, &end, 10);
    if (end == text || *end || count < 1 || count > 1 << 20)
        quit(EXIT_USAGE, "--%s takes a positive whole number, not '%s'", flag, text);
    return (int)count;
}

static size_t byte_count(const char *text) {
    const size_t bytes = parse_byte_count(text);
    if (!bytes)
        quit(EXIT_USAGE, "--memory-limit takes a positive number, with K, M, G or T if need be, not '%s'", text);
    return bytes;
}

static double seconds(const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value > 0))
        quit(EXIT_USAGE, "--time-limit takes a positive number of seconds, not '%s'", text);
    return value;
}

static const char *named(const char *flag, const char *text) {
    if (!strchr(text, '=') || *text == '=')
        quit(EXIT_USAGE, "--%s takes NAME=..., not '%s'", flag, text);
    return text;
}

static void apply_flag(request *asked, int letter, const char *value) {
    switch (letter) {
    case 'i': add_word(&asked->inputs, named("input", value)); break;
    case 'I': add_word(names_records(value) ? &asked->record_files : &asked->input_files, value); break;
    case 'b': add_word(&asked->byte_files, named("bytes", value)); break;
    case 'R': add_word(&asked->record_files, value); break;
    case 'B': asked->batch_size = positive("batch-size", value); break;
    case 'o': asked->out = value; break;
    case 'S': add_word(&asked->shapes, named("shape", value)); break;
    case 'm': asked->match = value; break;
    case 'H': asked->html = value; break;
    case 'd': asked->device = value; break;
    case 'w': asked->weights = value; break;
    case 's': asked->signature = value; break;
    case 'T': add_words(&asked->tags, value); break;
    case 'O': add_word(&asked->outputs, value); break;
    case 'j': asked->json = true; break;
    case 't': asked->threads = positive("threads", value); break;
    case 'r': asked->runs = positive("runs", value); break;
    case 'p': asked->profile = true; break;
    case 'M': asked->memory_limit = byte_count(value); break;
    case 'L': asked->time_limit = seconds(value); break;
    default: break;
    }
}

/* Stores which flags were given, by their letters. */
static void read_flags(int count, char **arguments, request *asked, bool *given) {
    struct option options[COUNT(flags) + 1] = {
        [COUNT(flags) - 1] = {"r", true, NULL, 'r'}}; /* is --runs, not --records */
    for (int i = 0; flags[i].name; i++)
        options[i] = (struct option){flags[i].name, flags[i].value != NULL, NULL, flags[i].letter};
    for (int letter; (letter = getopt_long(count, arguments, ":h", options, NULL)) != -1;) {
        if (letter == ':')
            quit(EXIT_USAGE, "%s needs a value", arguments[optind - 1]);
        if (letter == '?')
            quit(EXIT_USAGE, "there is no option %s. See `flexor --help`",
                 optopt && arguments[optind - 1][1] != '-' ? formatted("-%c", optopt) : arguments[optind - 1]);
        given[letter] = true;
        apply_flag(asked, letter, optarg);
    }
}

typedef struct {
    const command *chosen;
    const request *asked;
    int status;
} call;

static void make_call(void *context) {
    call *one = context;
    one->status = one->chosen->run(one->asked);
}

static int dispatch(int count, char **operands, request *asked, const bool *given) {
    const command *chosen = commands;
    while (count && chosen->name && strcmp(chosen->name, operands[0]) != 0)
        chosen++;
    if (count && !chosen->name)
        quit(EXIT_USAGE, "there is no command '%s'. See `flexor --help`", operands[0]);
    if (count && !chosen->run)
        quit(EXIT_USAGE, "the options of `flexor %s` go after that word", chosen->name);
    if (given['V'] || given['h']) {
        if (given['V'])
            printf("flexor %s\n", fx_version());
        else
            print_help(count ? chosen : NULL);
        return 0;
    }
    if (!count)
        quit(EXIT_USAGE, "a command is needed. See `flexor --help`");
    if (count - 1 != chosen->operand_count)
        quit(EXIT_USAGE, "usage: flexor %s %s [OPTION...]", chosen->name, chosen->operands);
    for (const struct flag *flag = flags; flag->name; flag++)
        if (given[(int)flag->letter] && !takes(chosen, flag->letter))
            quit(EXIT_USAGE, "`flexor %s` takes no --%s", chosen->name, flag->name);
    if (asked->record_files.count && !takes(chosen, 'R'))
        quit(EXIT_USAGE, "only `flexor run` takes a file of records");
    asked->model = count > 1 ? operands[1] : NULL;
    asked->tensor = count > 2 ? operands[2] : NULL;
    call one = {chosen, asked};
    if (!attempt(&lasting, make_call, &one))
        quit(EXIT_FAULT, "%s", failure_message(&lasting));
    return one.status;
}

int main(int count, char **arguments) {
    if (count > 1 && !strcmp(arguments[1], "serve")) /* whose flags are Serving's */
        return serve(count - 2, arguments + 2);
    request asked = {0};
    bool given[128] = {0};
    read_flags(count, arguments, &asked, given);
    int status = dispatch(count - optind, arguments + optind, &asked, given);
    if (fflush(stdout) || ferror(stdout))
        quit(EXIT_FAULT, "cannot write the output: %m");
    return status;
}
