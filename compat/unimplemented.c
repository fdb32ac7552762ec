/* What clients link to, and Flexor does not do. Those that take no status work on objects that cannot be made. */
#include "status.h"

static void refuse(const char *function, TF_Status *status) {
    fx_compat_report(status, fx_fail(FX_UNSUPPORTED, "Flexor does not implement %s", function));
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
