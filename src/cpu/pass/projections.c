#include "cpu/pass/products.h"

void fx_join_projections(fx_graph *graph) {
}
