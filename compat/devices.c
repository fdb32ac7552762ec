#include "devices.h"

#include <string.h>

struct TF_DeviceList {
    char unused;
};

static TF_DeviceList only_list;

fx_status fx_compat_check_device(const char *name) {
    bool is_ours = !name || !*name || strcasestr(name, "cpu");
    return is_ours ? FX_OK : fx_reject("there is no device '%s'. Flexor has only " FX_DEVICE_NAME, name);
}

FX_API TF_DeviceList *TF_SessionListDevices(TF_Session *session, TF_Status *status) {
    fx_compat_report(status, FX_OK);
    return &only_list;
}

FX_API TF_DeviceList *TFE_ContextListDevices(TFE_Context *context, TF_Status *status) {
    return TF_SessionListDevices(NULL, status);
}

FX_API void TF_DeleteDeviceList(TF_DeviceList *list) {}

FX_API int TF_DeviceListCount(const TF_DeviceList *list) {
    return 1;
}

static bool exists(int index, TF_Status *status) {
    return fx_compat_report(status, index ? fx_reject("there is no device %d, since there is only one", index) : FX_OK);
}

FX_API const char *TF_DeviceListName(const TF_DeviceList *list, int index, TF_Status *status) {
    return exists(index, status) ? FX_DEVICE_NAME : NULL;
}

FX_API const char *TF_DeviceListType(const TF_DeviceList *list, int index, TF_Status *status) {
    return exists(index, status) ? "CPU" : NULL;
}

/* What TensorFlow says of any CPU. It is no limit, there or here. */
FX_API int64_t TF_DeviceListMemoryBytes(const TF_DeviceList *list, int index, TF_Status *status) {
    return exists(index, status) ? 256 << 20 : -1;
}

FX_API uint64_t TF_DeviceListIncarnation(const TF_DeviceList *list, int index, TF_Status *status) {
    return exists(index, status);
}

/* It would choose a compiler for the device. Flexor has one, and compiles every graph with it. */
FX_API void TF_EnableXLACompilation(TF_SessionOptions *options, unsigned char wanted) {}
