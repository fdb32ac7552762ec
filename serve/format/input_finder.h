/* Matches the members of a JSON object to a signature's inputs. */
#pragma once

#include "json.h"

enum { NO_INSTANCE = -1 };

typedef struct {
    workspace *space;
    const fx_signature *signature;
    size_t input_count;
    const bool *supplied;     /* NULL, or for each input whether it has a value from elsewhere */
    int64_t instance;         /* which refusals name */
    const json_node **values; /* for each input, what the last search found, or NULL */
} input_finder;

input_finder new_finder(workspace *space, const fx_signature *signature);

/* The input that a value with no name is for: the only one that is not supplied, or of those the only one with no
 * default. False if there is no such one. */
bool find_only_input(const input_finder *finder, size_t *index);

/* Of an object of inputs by name, or a value for the only input. Outside an instance, a name that is no input's is
 * overlooked if every input has a value, and so it cannot be a misspelling. */
void find_values(const input_finder *finder, const json_node *json);

/* With commas between them. */
const char *list_inputs(const input_finder *finder);
