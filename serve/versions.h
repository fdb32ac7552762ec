/* Brings one model's versions in line with its folder and its policy. */
#pragma once

#include "catalogue.h"

/* Loads what is new, moves the labels, and only then unloads what is old. With no config, it unloads all. It refuses
 * if the folder cannot be read or has no version, and then changes nothing. `settle` is the seconds for which files
 * must have been left alone. Returns whether a version is available. */
bool update_versions(workspace *space, model_entry *model, const model_config *config, double settle);
