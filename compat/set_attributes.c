/* The setters of attributes, for operations of a graph and for eager ops. */
#include "eager.h"

static void set_and_report(TF_OperationDescription *description, const char *name, fx_given given, TF_Status *status) {
    fx_description_set(description, name, given);
    fx_compat_report(status, fx_description_failure(description));
}

FX_API void TF_SetAttrString(TF_OperationDescription *description, const char *name, const void *value, size_t length) {
    fx_description_set(description, name, (fx_given){TF_ATTR_STRING, FX_SINGLE, &value, &length});
}

FX_API void TF_SetAttrStringList(TF_OperationDescription *description, const char *name, const void *const *values,
                                 const size_t *lengths, int count) {
    fx_description_set(description, name, (fx_given){TF_ATTR_STRING, count, values, lengths});
}

FX_API void TF_SetAttrInt(TF_OperationDescription *description, const char *name, int64_t value) {
    fx_description_set(description, name, (fx_given){TF_ATTR_INT, FX_SINGLE, &value});
}

FX_API void TF_SetAttrIntList(TF_OperationDescription *description, const char *name, const int64_t *values,
                              int count) {
    fx_description_set(description, name, (fx_given){TF_ATTR_INT, count, values});
}

FX_API void TF_SetAttrFloat(TF_OperationDescription *description, const char *name, float value) {
    fx_description_set(description, name, (fx_given){TF_ATTR_FLOAT, FX_SINGLE, &value});
}

FX_API void TF_SetAttrFloatList(TF_OperationDescription *description, const char *name, const float *values,
                                int count) {
    fx_description_set(description, name, (fx_given){TF_ATTR_FLOAT, count, values});
}

FX_API void TF_SetAttrBool(TF_OperationDescription *description, const char *name, unsigned char value) {
    fx_description_set(description, name, (fx_given){TF_ATTR_BOOL, FX_SINGLE, &value});
}

FX_API void TF_SetAttrBoolList(TF_OperationDescription *description, const char *name, const unsigned char *values,
                               int count) {
    fx_description_set(description, name, (fx_given){TF_ATTR_BOOL, count, values});
}

FX_API void TF_SetAttrType(TF_OperationDescription *description, const char *name, TF_DataType value) {
    fx_description_set(description, name, (fx_given){TF_ATTR_TYPE, FX_SINGLE, &value});
}

FX_API void TF_SetAttrTypeList(TF_OperationDescription *description, const char *name, const TF_DataType *values,
                               int count) {
    fx_description_set(description, name, (fx_given){TF_ATTR_TYPE, count, values});
}

FX_API void TF_SetAttrShape(TF_OperationDescription *description, const char *name, const int64_t *dims, int rank) {
    fx_description_set(description, name, (fx_given){TF_ATTR_SHAPE, FX_SINGLE, &dims, &rank});
}

FX_API void TF_SetAttrShapeList(TF_OperationDescription *description, const char *name, const int64_t *const *dims,
                                const int *ranks, int count) {
    fx_description_set(description, name, (fx_given){TF_ATTR_SHAPE, count, dims, ranks});
}

FX_API void TF_SetAttrTensor(TF_OperationDescription *description, const char *name, TF_Tensor *value,
                             TF_Status *status) {
    set_and_report(description, name, (fx_given){TF_ATTR_TENSOR, FX_SINGLE, &value}, status);
}

FX_API void TF_SetAttrTensorList(TF_OperationDescription *description, const char *name, TF_Tensor *const *values,
                                 int count, TF_Status *status) {
    set_and_report(description, name, (fx_given){TF_ATTR_TENSOR, count, values}, status);
}

FX_API void TF_SetAttrTensorShapeProto(TF_OperationDescription *description, const char *name, const void *bytes,
                                       size_t size, TF_Status *status) {
    set_and_report(description, name, (fx_given){TF_ATTR_SHAPE, FX_SINGLE, &bytes, &size, true}, status);
}

FX_API void TF_SetAttrTensorShapeProtoList(TF_OperationDescription *description, const char *name,
                                           const void *const *bytes, const size_t *sizes, int count,
                                           TF_Status *status) {
    set_and_report(description, name, (fx_given){TF_ATTR_SHAPE, count, bytes, sizes, true}, status);
}

FX_API void TF_SetAttrPlaceholder(TF_OperationDescription *description, const char *name, const char *placeholder) {
    fx_description_set(description, name, (fx_given){TF_ATTR_PLACEHOLDER, FX_SINGLE, placeholder});
}

FX_API void TF_SetAttrFuncName(TF_OperationDescription *description, const char *name, const char *value,
                               size_t length) {
    fx_description_set(description, name, (fx_given){TF_ATTR_FUNC, FX_SINGLE, &value, &length});
}

FX_API void TFE_OpSetAttrString(TFE_Op *op, const char *name, const void *value, size_t length) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_STRING, FX_SINGLE, &value, &length});
}

FX_API void TFE_OpSetAttrStringList(TFE_Op *op, const char *name, const void *const *values, const size_t *lengths,
                                    int count) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_STRING, count, values, lengths});
}

FX_API void TFE_OpSetAttrInt(TFE_Op *op, const char *name, int64_t value) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_INT, FX_SINGLE, &value});
}

FX_API void TFE_OpSetAttrIntList(TFE_Op *op, const char *name, const int64_t *values, int count) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_INT, count, values});
}

FX_API void TFE_OpSetAttrFloat(TFE_Op *op, const char *name, float value) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_FLOAT, FX_SINGLE, &value});
}

FX_API void TFE_OpSetAttrFloatList(TFE_Op *op, const char *name, const float *values, int count) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_FLOAT, count, values});
}

FX_API void TFE_OpSetAttrBool(TFE_Op *op, const char *name, unsigned char value) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_BOOL, FX_SINGLE, &value});
}

FX_API void TFE_OpSetAttrBoolList(TFE_Op *op, const char *name, const unsigned char *values, int count) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_BOOL, count, values});
}

FX_API void TFE_OpSetAttrType(TFE_Op *op, const char *name, TF_DataType value) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_TYPE, FX_SINGLE, &value});
}

FX_API void TFE_OpSetAttrTypeList(TFE_Op *op, const char *name, const TF_DataType *values, int count) {
    fx_description_set(&op->description, name, (fx_given){TF_ATTR_TYPE, count, values});
}

FX_API void TFE_OpSetAttrShape(TFE_Op *op, const char *name, const int64_t *dims, int rank, TF_Status *status) {
    set_and_report(&op->description, name, (fx_given){TF_ATTR_SHAPE, FX_SINGLE, &dims, &rank}, status);
}

FX_API void TFE_OpSetAttrShapeList(TFE_Op *op, const char *name, const int64_t **dims, const int *ranks, int count,
                                   TF_Status *status) {
    set_and_report(&op->description, name, (fx_given){TF_ATTR_SHAPE, count, dims, ranks}, status);
}

FX_API void TFE_OpSetAttrTensor(TFE_Op *op, const char *name, TF_Tensor *value, TF_Status *status) {
    set_and_report(&op->description, name, (fx_given){TF_ATTR_TENSOR, FX_SINGLE, &value}, status);
}
