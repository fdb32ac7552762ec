/* Says what a file is when it is not what was wanted, and what to do about it. */
#pragma once

#include "base/status.h"

/* FX_OK unless these first bytes of a file are a Git LFS pointer. */
fx_status fx_refuse_lfs_pointer(const char *path, const char *data, size_t size);

/* For a file that is neither a SavedModel nor a GraphDef. */
FX_FAILURE fx_status fx_diagnose_file(const char *path, const char *data, size_t size);

/* For a folder that has no saved_model.pb. */
FX_FAILURE fx_status fx_diagnose_folder(const char *path);
