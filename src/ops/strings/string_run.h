#include "cpu/ops/strings.h" /* UNSPLIT: for tf/ops/decode.c */
