/* Statuses, buffers and the version. */
#include "status.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct payload {
    struct payload *next;
    const char *value; /* which follows the key */
    char key[];
} payload;

struct TSL_Status {
    TF_Code code;
    fx_status failure; /* for its message */
    payload *payloads;
};

FX_API const char *TF_Version(void) {
    return "2.19.0+flexor";
}

FX_API TF_Status *TF_NewStatus(void) {
    return fx_allocate_zeroed(1, sizeof(TF_Status));
}

FX_API void TF_DeleteStatus(TF_Status *status) {
    if (status)
        fx_compat_report(status, FX_OK);
    fx_free(status);
}

FX_API void TF_SetStatus(TF_Status *status, TF_Code code, const char *message) {
    fx_compat_report(status,
                     code ? fx_fail_verbatim((fx_code)(FX_FOREIGN_CODES + code), message ? message : "") : FX_OK);
}

FX_API TF_Code TF_GetCode(const TF_Status *status) {
    return status->code;
}

FX_API const char *TF_Message(const TF_Status *status) {
    return fx_status_message(status->failure);
}

FX_API void TF_SetPayload(TF_Status *status, const char *key, const char *value) {
    const size_t key_size = strlen(key) + 1, value_size = strlen(value) + 1;
    payload *fresh = status->code ? fx_allocate(sizeof *fresh + key_size + value_size) : NULL;
    if (!fresh)
        return;
    memcpy(fresh->key, key, key_size);
    fresh->value = memcpy(fresh->key + key_size, value, value_size);
    payload **place = &status->payloads;
    while (*place && strcmp((*place)->key, key) != 0)
        place = &(*place)->next;
    fresh->next = *place ? (*place)->next : NULL;
    fx_free(*place);
    *place = fresh;
}

FX_API void TF_ForEachPayload(const TF_Status *status, void (*visit)(const char *key, const char *value, void *context),
                              void *context) {
    for (const payload *each = status->payloads; each; each = each->next)
        visit(each->key, each->value, context);
}

static TF_Code code_of_errno(int number) {
    static const struct {
        TF_Code code;
        uint8_t numbers[13];
    } groups[] = {
        {TF_CANCELLED, {ECANCELED}},
        {TF_INVALID_ARGUMENT,
         {E2BIG, EDESTADDRREQ, EDOM, EFAULT, EILSEQ, EINVAL, ENAMETOOLONG, ENOPROTOOPT, ENOSTR, ENOTSOCK, ENOTTY,
          EPROTOTYPE, ESPIPE}},
        {TF_DEADLINE_EXCEEDED, {ETIME, ETIMEDOUT}},
        {TF_NOT_FOUND, {ENODEV, ENOENT, ENXIO, ESRCH}},
        {TF_ALREADY_EXISTS, {EADDRNOTAVAIL, EALREADY, EEXIST}},
        {TF_PERMISSION_DENIED, {EACCES, EPERM, EROFS}},
        {TF_RESOURCE_EXHAUSTED, {EDQUOT, EMFILE, EMLINK, ENFILE, ENOBUFS, ENODATA, ENOMEM, ENOSPC, ENOSR, EUSERS}},
        {TF_FAILED_PRECONDITION,
         {EADDRINUSE, EBADF, EBUSY, ECHILD, EISCONN, EISDIR, ENOTBLK, ENOTCONN, ENOTDIR, ENOTEMPTY, EPIPE, ESHUTDOWN,
          ETXTBSY}},
        {TF_ABORTED, {EDEADLK, ESTALE}},
        {TF_OUT_OF_RANGE, {EFBIG, EOVERFLOW, ERANGE}},
        {TF_UNIMPLEMENTED, {EAFNOSUPPORT, ENOSYS, ENOTSUP, EPFNOSUPPORT, EPROTONOSUPPORT, ESOCKTNOSUPPORT, EXDEV}},
        {TF_UNAVAILABLE,
         {EAGAIN, ECONNABORTED, ECONNREFUSED, ECONNRESET, EHOSTDOWN, EHOSTUNREACH, EINTR, ENETDOWN, ENETRESET,
          ENETUNREACH, ENOLCK, ENOLINK, ENONET}}};
    for (size_t i = 0; i < FX_COUNT(groups); i++)
        for (size_t k = 0; k < FX_COUNT(groups[i].numbers); k++)
            if (groups[i].numbers[k] == number)
                return groups[i].code;
    return TF_UNKNOWN;
}

FX_API void TF_SetStatusFromIOError(TF_Status *status, int number, const char *context) {
    fx_compat_report(status,
                     number ? fx_compat_fail(code_of_errno(number), "%s; %s", context, strerror(number)) : FX_OK);
}

static TF_Code code_of(fx_status failure) {
    /* TensorFlow tells apart some failures that have one code here. */
    static const TF_Code by_reason[] = {[FX_NO_REASON] = TF_INVALID_ARGUMENT,  [FX_NOT_SET_UP] = TF_FAILED_PRECONDITION,
                                        [FX_NO_SUCH_OUTPUT] = TF_OUT_OF_RANGE, [FX_NO_SUCH_ENTRY] = TF_NOT_FOUND,
                                        [FX_DAMAGED_FILE] = TF_DATA_LOSS,      [FX_WRONG_FILE] = TF_INVALID_ARGUMENT};
    fx_code code = fx_status_code(failure);
    switch (code) {
    case FX_SUCCESS: return TF_OK;
    case FX_UNSUPPORTED: return TF_UNIMPLEMENTED;
    case FX_NOT_FOUND: return TF_NOT_FOUND;
    case FX_OUT_OF_MEMORY: return TF_RESOURCE_EXHAUSTED;
    case FX_INVALID_ARGUMENT:
    case FX_INVALID_MODEL: return by_reason[fx_status_reason(failure)];
    default: return (int)code > FX_FOREIGN_CODES ? (TF_Code)(code - FX_FOREIGN_CODES) : TF_UNKNOWN;
    }
}

bool fx_compat_report(TF_Status *status, fx_status failure) {
    for (payload *each; (each = status->payloads); fx_free(each))
        status->payloads = each->next;
    fx_status_free(status->failure);
    *status = (TF_Status){code_of(failure), failure};
    return !failure;
}

FX_API TF_Buffer *TF_NewBuffer(void) {
    return fx_allocate_zeroed(1, sizeof(TF_Buffer));
}

FX_API void TF_DeleteBuffer(TF_Buffer *buffer) {
    if (buffer && buffer->data_deallocator)
        buffer->data_deallocator((void *)buffer->data, buffer->length);
    fx_free(buffer);
}

FX_API TF_Buffer TF_GetBuffer(TF_Buffer *buffer) {
    return *buffer;
}

static void free_data(void *data, size_t length) {
    fx_free(data);
}

static void *give_data(TF_Buffer *buffer, size_t length) {
    void *data = fx_allocate(length + 1);
    if (data)
        *buffer = (TF_Buffer){data, length, free_data};
    return data;
}

FX_API TF_Buffer *TF_NewBufferFromString(const void *bytes, size_t length) {
    TF_Buffer *buffer = TF_NewBuffer();
    void *data = buffer ? give_data(buffer, length) : NULL;
    if (!data) {
        TF_DeleteBuffer(buffer);
        return NULL;
    }
    if (length)
        memcpy(data, bytes, length);
    return buffer;
}

fx_status fx_compat_serialize(const void *message, TF_Buffer *buffer) {
    if (buffer->data)
        return fx_reject("the TF_Buffer for the result must be empty");
    void *data = give_data(buffer, protobuf_c_message_get_packed_size(message));
    if (!data)
        return fx_out_of_memory();
    protobuf_c_message_pack(message, data);
    return FX_OK;
}

fx_status fx_compat_serialize_nothing(TF_Buffer *buffer) {
    return fx_compat_serialize(&(FxPb__Library)FX_PB__LIBRARY__INIT, buffer);
}
