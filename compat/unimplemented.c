/* What clients link to, and Flexor does not do. Those that take no status work on objects that cannot be made. */
#include "status.h"

static void refuse(const char *function, TF_Status *status) {
    fx_compat_report(status, fx_fail(FX_UNSUPPORTED, "Flexor does not implement %s", function));
}

FX_API void TF_AddGradients(TF_Graph *graph, TF_Output *ys, int y_count, TF_Output *xs, int x_count, TF_Output *seeds,
                            TF_Status *status, TF_Output *gradients) {
    refuse(__func__, status);
}

FX_API void TF_AddGradientsWithPrefix(TF_Graph *graph, const char *prefix, TF_Output *ys, int y_count, TF_Output *xs,
                                      int x_count, TF_Output *seeds, TF_Status *status, TF_Output *gradients) {
    refuse(__func__, status);
}

FX_API TF_Function *TF_GraphToFunction(const TF_Graph *body, const char *name, unsigned char hashed, int count,
                                       const TF_Operation *const *operations, int input_count, const TF_Output *inputs,
                                       int output_count, const TF_Output *outputs, const char *const *output_names,
                                       const TF_FunctionOptions *options, const char *description, TF_Status *status) {
    refuse(__func__, status);
    return NULL;
}

FX_API TF_Library *TF_LoadLibrary(const char *path, TF_Status *status) {
    refuse(__func__, status);
    return NULL;
}

FX_API TF_Library *TF_LoadPluggableDeviceLibrary(const char *path, TF_Status *status) {
    refuse(__func__, status);
    return NULL;
}

FX_API TF_Buffer TF_GetOpList(TF_Library *library) {
    return (TF_Buffer){0};
}

FX_API void TF_DeleteLibraryHandle(TF_Library *library) {}

FX_API void TF_DeletePluggableDeviceLibraryHandle(TF_Library *library) {}

FX_API void TF_RegisterFilesystemPlugin(const char *path, TF_Status *status) {
    refuse(__func__, status);
}

FX_API TF_Server *TF_NewServer(const void *bytes, size_t size, TF_Status *status) {
    refuse(__func__, status);
    return NULL;
}

FX_API void TF_ServerStart(TF_Server *server, TF_Status *status) {
    refuse(__func__, status);
}

FX_API void TF_ServerStop(TF_Server *server, TF_Status *status) {
    refuse(__func__, status);
}

FX_API void TF_ServerJoin(TF_Server *server, TF_Status *status) {
    refuse(__func__, status);
}

FX_API const char *TF_ServerTarget(TF_Server *server) {
    return "";
}

FX_API void TF_DeleteServer(TF_Server *server) {}

FX_API void TFE_ContextSetServerDef(TFE_Context *context, int keep_alive_seconds, const void *bytes, size_t size,
                                    TF_Status *status) {
    refuse(__func__, status);
}
