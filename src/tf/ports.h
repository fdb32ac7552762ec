/* Choosing a model's inputs and outputs by name. */
#pragma once

#include "tf/saved_model.h"

/* The ports, with their names copied to the arena and each input's dtype and shape settled. A list whose items
 * are NULL keeps the default. May raise. */
fx_tf_signature fx_tf_choose_ports(fx_arena *arena, fx_tf_model *model, const char *name, fx_names inputs,
                                   fx_names outputs);

/* The index of the port with this very name, or else with this alias or a name that differs only by a final ":0".
 * -1 if there is none. */
int fx_find_port(const fx_ports *ports, const char *name);

/* The ports' names, separated by commas. The caller frees the text. */
fx_text fx_port_names(const fx_ports *ports);
