/* TF_TString, an element of a string tensor. Clients also change it with inline code, which uses malloc and free. */
#pragma once

#include <flexor/flexor.h>

#include "abi.h"

enum { FX_TSTRING_BYTES = 24 };

fx_string fx_tstring_get(const TF_TString *string);

/* False, with the string as it was, if memory runs out. */
bool fx_tstring_set(TF_TString *string, fx_string text);

FX_API void TF_StringDealloc(TF_TString *string);
