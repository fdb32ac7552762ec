/* The messages of the server's gRPC methods. The first byte picks the method. */
#include <stdlib.h>

#include "harness.h"
#include "job.h"
#include "served.h"

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    load_served_model();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size)
        return 0;
    job *call = needed(new_job(&grpc_dialect, data[0] % METHOD_COUNT));
    call->body = (byte_buffer){memcpy(needed(malloc(size)), data + 1, size - 1), size - 1, size};
    call->deadline = now() + 0.1;
    do_job(call);
    if (call->space.code ? !*failure_message(&call->space) : call->reply.size < GRPC_PREFIX_BYTES)
        abort();
    free_job(call);
    return 0;
}
