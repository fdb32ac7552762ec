/* What the scenarios of eager ops share. Handles belong to the context, and are deleted as it is closed. */
#pragma once

#include "client.h"

extern TFE_Context *context;

void open_context(void);
void close_context(void);

/* Deletes the tensor. */
TFE_TensorHandle *handle_of(TF_Tensor *tensor);
TFE_TensorHandle *integers(const int32_t *values, int count);

TFE_Op *start(const char *type, TFE_TensorHandle **inputs, int count);
#define START(type, ...) start(type, LIST(TFE_TensorHandle *, __VA_ARGS__))

/* Shows all the outputs, deletes the op, and returns the first output. */
TFE_TensorHandle *execute(TFE_Op *op);
TFE_TensorHandle *execute_as(TFE_Op *op, const char *attribute, TF_DataType type);

/* Of two int32 elements. */
TFE_TensorHandle *new_variable(TFE_TensorHandle *value);
