/* Building small graphs. Each of these must succeed. */
#pragma once

#include "client.h"

TF_Output node_finished(TF_OperationDescription *description);
TF_OperationDescription *node_started(TF_Graph *graph, const char *type, const char *name, const TF_Output *inputs,
                                      int count);
#define STARTED(graph, type, name, ...) node_started(graph, type, name, LIST(TF_Output, __VA_ARGS__))
#define NODE(...) node_finished(STARTED(__VA_ARGS__))

/* Deletes the value. */
TF_Output node_constant(TF_Graph *graph, const char *name, TF_Tensor *value);
TF_Output node_placeholder(TF_Graph *graph, const char *name, TF_DataType type, const int64_t *dims, int rank);

/* A VarHandleOp or VariableV2 that holds a float. */
TF_Output node_variable(TF_Graph *graph, const char *type, const char *name, const int64_t *dims, int rank);

/* For an op whose attribute `dtype` is float. */
TF_Output node_of_floats(TF_OperationDescription *description);

enum { MOST_NAMES = 16 };

typedef struct {
    TF_Output items[MOST_NAMES];
    int count;
} outputs;

/* The names are separated by commas. */
outputs outputs_named(TF_Graph *graph, const char *names);

TF_Tensor *float_scalar(float value);
TF_Tensor *int_scalar(int32_t value);

/* Prints a node's inputs, and how many consume it. */
void show_edges(TF_Operation *operation);

void export_graph(TF_Graph *graph, const char *path);
