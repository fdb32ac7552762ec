/* Says what a file is when it is not what was wanted, and what to do about it. */
#pragma once

#include "base/file.h"

#define FX_COPY_AGAIN "Copy or download it again"

/* For a file that holds no graph. */
FX_FAILURE fx_status fx_diagnose_file(const char *path, const char *data, size_t size);

/* For a checkpoint that has no .meta file. */
FX_FAILURE fx_status fx_diagnose_lone_checkpoint(const char *prefix);

/* For a folder that has no saved_model.pb, and for a checkpoint that has no index. */
_Noreturn void fx_refuse_folder(fx_arena *arena, const char *path);
_Noreturn void fx_refuse_missing_checkpoint(fx_arena *arena, const char *prefix);
