/* The types of TensorFlow's C API, laid out as its clients have them compiled in. Clients keep TensorFlow's headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum TF_Code {
    TF_OK = 0,
    TF_CANCELLED = 1,
    TF_UNKNOWN = 2,
    TF_INVALID_ARGUMENT = 3,
    TF_DEADLINE_EXCEEDED = 4,
    TF_NOT_FOUND = 5,
    TF_ALREADY_EXISTS = 6,
    TF_PERMISSION_DENIED = 7,
    TF_RESOURCE_EXHAUSTED = 8,
    TF_FAILED_PRECONDITION = 9,
    TF_ABORTED = 10,
    TF_OUT_OF_RANGE = 11,
    TF_UNIMPLEMENTED = 12,
    TF_UNAVAILABLE = 14,
    TF_INTERNAL = 13,
    TF_DATA_LOSS = 15
} TF_Code;

/* The numbers are those of the file formats. */
typedef enum TF_DataType { TF_FLOAT = 1, TF_STRING = 7 } TF_DataType;

typedef enum TF_AttrType {
    TF_ATTR_STRING,
    TF_ATTR_INT,
    TF_ATTR_FLOAT,
    TF_ATTR_BOOL,
    TF_ATTR_TYPE,
    TF_ATTR_SHAPE,
    TF_ATTR_TENSOR,
    TF_ATTR_PLACEHOLDER,
    TF_ATTR_FUNC
} TF_AttrType;

typedef enum TF_TString_Type { TF_TSTR_SMALL, TF_TSTR_LARGE, TF_TSTR_OFFSET, TF_TSTR_VIEW } TF_TString_Type;
typedef enum TFE_ContextDevicePlacementPolicy { TFE_DEVICE_PLACEMENT_SILENT = 2 } TFE_ContextDevicePlacementPolicy;

typedef struct TF_ApiDefMap TF_ApiDefMap;
typedef struct TF_DeprecatedSession TF_DeprecatedSession;
typedef struct TF_DeviceList TF_DeviceList;
typedef struct TF_Function TF_Function;
typedef struct TF_FunctionOptions TF_FunctionOptions;
typedef struct TF_Graph TF_Graph;
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;
typedef struct TF_Library TF_Library;
typedef struct TF_Operation TF_Operation;
typedef struct TF_OperationDescription TF_OperationDescription;
typedef struct TF_Server TF_Server;
typedef struct TF_Session TF_Session;
typedef struct TF_SessionOptions TF_SessionOptions;
typedef struct TF_Tensor TF_Tensor;
typedef struct TF_TString TF_TString;
typedef struct TFE_Context TFE_Context;
typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_Op TFE_Op;
typedef struct TFE_TensorDebugInfo TFE_TensorDebugInfo;
typedef struct TFE_TensorHandle TFE_TensorHandle;
typedef struct TSL_Status TF_Status;

typedef struct TF_Buffer {
    const void *data;
    size_t length;
    void (*data_deallocator)(void *data, size_t length);
} TF_Buffer;

typedef struct TF_Input {
    TF_Operation *oper;
    int index;
} TF_Input;

typedef struct TF_Output {
    TF_Operation *oper;
    int index;
} TF_Output;

typedef struct TF_AttrMetadata {
    unsigned char is_list;
    int64_t list_size;
    TF_AttrType type;
    int64_t total_size;
} TF_AttrMetadata;

typedef struct TF_WhileParams {
    int ninputs;
    TF_Graph *cond_graph;
    const TF_Output *cond_inputs;
    TF_Output cond_output;
    TF_Graph *body_graph;
    const TF_Output *body_inputs;
    TF_Output *body_outputs;
    const char *name;
} TF_WhileParams;
