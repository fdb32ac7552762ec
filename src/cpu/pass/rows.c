#include "cpu/pass/layers.h"

void fx_pack_rows(fx_graph *graph) {
}
