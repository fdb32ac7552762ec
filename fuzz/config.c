/* The server's configuration files. The text is read as each kind. */
#include <stdlib.h>

#include "configs.h"
#include "harness.h"
#include "settings.h"

typedef struct {
    workspace space;
    fx_string text;
    void (*read)(workspace *, const text_field *file, void *result);
    void *result;
} reading;

static void read_text(void *context) {
    reading *work = context;
    char *text = memcpy(NEW(&work->space, char, work->text.size + 1), work->text.data, work->text.size);
    work->read(&work->space, parse_fields(&work->space, text, work->text.size), work->result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const fx_string text = {(const char *)data, size};
    const model_config *models;
    server_settings changed = {0};
    reading kinds[] = {{{0}, text, read_models, (void *)&models},
                       {{0}, text, read_batching, &changed},
                       {{0}, text, read_monitoring, &changed}};
    for (reading *work = kinds; work < kinds + COUNT(kinds); work++) {
        if (!attempt(&work->space, read_text, work) && work->space.code != CODE_INVALID_ARGUMENT)
            abort();
        clear_workspace(&work->space);
    }
    return 0;
}
