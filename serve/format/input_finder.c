#include "input_finder.h"

#include <inttypes.h>
#include <string.h>

#include "base64.h"

enum { MOST_OVERLOOKED_NAMES = 1000 }; /* each costs a search of the inputs */

input_finder new_finder(workspace *space, const fx_signature *signature) {
    input_finder finder = {space, signature, .instance = NO_INSTANCE};
    while (fx_signature_input(signature, finder.input_count))
        finder.input_count++;
    finder.values = NEW(space, const json_node *, finder.input_count);
    return finder;
}

static const char *name_of(const input_finder *finder, size_t input) {
    return fx_spec_name(fx_signature_input(finder->signature, input));
}

static bool is_supplied(const input_finder *finder, size_t input) {
    return finder->supplied && finder->supplied[input];
}

static _Noreturn void refuse_names(const input_finder *finder, const char *fault) {
    if (finder->instance == NO_INSTANCE)
        refuse(finder->space, CODE_INVALID_ARGUMENT, "%s", fault);
    refuse(finder->space, CODE_INVALID_ARGUMENT, "instances[%" PRId64 "]: %s", finder->instance, fault);
}

const char *list_inputs(const input_finder *finder) {
    byte_buffer *list = new_buffer(finder->space);
    for (size_t i = 0; i < finder->input_count; i++)
        put_format(finder->space, list, "%s%s", i ? ", " : "", name_of(finder, i));
    return list->size ? list->data : "(none)";
}

bool find_only_input(const input_finder *finder, size_t *index) {
    size_t open = 0, needed = 0;
    for (size_t i = 0; i < finder->input_count; i++) {
        if (is_supplied(finder, i))
            continue;
        const bool is_needed = !fx_signature_default(finder->signature, i);
        if (is_needed || !needed)
            *index = i;
        open++;
        needed += is_needed;
    }
    return open == 1 || needed == 1;
}

static bool find_input(const input_finder *finder, const json_node *name, size_t *index) {
    if (strlen(name->text) != name->size)
        return false;
    fx_status status = fx_signature_find_input(finder->signature, name->text, index);
    const bool found = !status;
    fx_status_free(status);
    return found;
}

static bool has_every_input(const input_finder *finder) {
    for (size_t i = 0; i < finder->input_count; i++)
        if (!finder->values[i] && !is_supplied(finder, i))
            return false;
    return true;
}

void find_values(const input_finder *finder, const json_node *json) {
    workspace *space = finder->space;
    memset((void *)finder->values, 0, finder->input_count * sizeof *finder->values);
    size_t index = 0, overlooked = 0;
    if (json->kind != NODE_OBJECT || is_base64(json)) {
        if (!find_only_input(finder, &index))
            refuse_names(finder, text_in_space(space, "an object must give the inputs by name. They are: %s",
                                               list_inputs(finder)));
        finder->values[index] = json;
        return;
    }
    const json_node *unknown = NULL;
    EACH_NAME(name, json) {
        if (!find_input(finder, name, &index)) {
            unknown = unknown ? unknown : name;
            if (++overlooked > MOST_OVERLOOKED_NAMES)
                break;
        } else if (finder->values[index]) {
            refuse_names(finder, text_in_space(space, "the input '%s' is given twice", name_of(finder, index)));
        } else {
            finder->values[index] = name + 1;
        }
    }
    if (unknown && (finder->instance != NO_INSTANCE || overlooked > MOST_OVERLOOKED_NAMES || !has_every_input(finder)))
        refuse_names(finder, text_in_space(space, "the model has no input '%s'. Its inputs are: %s",
                                           brief_text(space, unknown), list_inputs(finder)));
}
