/* A client of TensorFlow's C API. Each scenario prints what it sees, which must be the same on both libraries. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tensorflow/c/c_api.h>
#include <tensorflow/c/eager/c_api.h>

/* LIST is an array and its count, as two arguments. */
#define COUNT(type, ...) (int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type))
#define LIST(type, ...) ((type[]){__VA_ARGS__}), COUNT(type, __VA_ARGS__)
#define DIMS(...) LIST(int64_t, __VA_ARGS__)
#define SCALAR NULL, 0

extern TF_Status *status;

/* Some of TensorFlow's functions leave a status as it was when they succeed. */
TF_Status *fresh_status(void);

/* Prints the status's code, clears it, and returns whether it is TF_OK. */
int report(const char *step);

/* Ends the program unless the status is TF_OK. */
void require(void);

TF_Tensor *tensor_of(TF_DataType type, const int64_t *dims, int rank, const void *data);
TF_Tensor *text_tensor(const char *text);

/* Prints the tensor, and deletes it. */
void show(TF_Tensor *tensor);
void show_output(TF_Graph *graph, TF_Output output);

TF_Buffer *read_file(const char *path);
TF_Graph *import_file(const char *path);

/* Deletes the buffer. */
void write_buffer(TF_Buffer *buffer, const char *path);

/* `name` may end in an index, as "split:1" does. */
TF_Output output_named(TF_Graph *graph, const char *name);

TF_Session *open_session(TF_Graph *graph);
TF_Session *load_saved_model(const char *path, const char *tag, TF_Graph *graph, TF_Buffer *meta);
void close_session(TF_Session *session);

/* Feeds at most one tensor, which it deletes, and shows at most one. A name that starts with ^ is a target. */
void run_one(TF_Session *session, TF_Graph *graph, const char *input, TF_Tensor *value, const char *wanted);

typedef struct scenario {
    const char *name;
    void (*play)(char **arguments);
    const struct scenario *next;
} scenario;

void add_scenario(scenario *added);

/* Starts the definition of what `client NAME ARGUMENT...` plays. */
#define SCENARIO(name)                                                                                                 \
    static void play_##name(char **arguments);                                                                         \
    __attribute__((constructor)) static void add_##name##_scenario(void) {                                             \
        static scenario own = {#name, play_##name};                                                                    \
        add_scenario(&own);                                                                                            \
    }                                                                                                                  \
    static void play_##name(char **arguments)
