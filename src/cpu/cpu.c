#include "cpu/cpu.h"

#include "cpu/pass/layers.h"
#include "cpu/pass/narrow.h"
#include "cpu/pass/products.h"
#include "pass/unread.h"

/* Each file of ops/ has a table of kernels that ends with {0}. The build lists those in kernel_tables.inc. */
#define TABLE(name) extern const fx_kernel name[];
#include "kernel_tables.inc"
#undef TABLE

static const fx_kernel *const tables[] = {
#define TABLE(name) name,
#include "kernel_tables.inc"
};

static const fx_kernel *kernel_for(const fx_op *op) {
    for (size_t i = 0; i < FX_COUNT(tables); i++)
        for (const fx_kernel *kernel = tables[i]; kernel->op; kernel++)
            if (kernel->op == op)
                return kernel;
    return NULL;
}

static const fx_pass layers[] = {
    {.name = "narrowing", .rule = fx_rule_narrow_rows},
    {.name = "norms", .rule = fx_rule_norms},
    {.name = "activations", .rule = fx_rule_activations},
    {.name = "attention", .rule = fx_rule_attention},
    {.name = "attention", .run = fx_skip_unread_copies},
    {.name = "rows", .run = fx_pack_rows},
    {0},
};

static void optimise(fx_graph *graph) {
    static const fx_pass passes[] = {
        {.name = "prologues", .run = fx_fuse_prologues},
        {.name = "joins", .run = fx_convolve_parts},
        {.name = "joins", .run = fx_fuse_joins}, /* once convolutions no longer read the narrower ones */
        {.name = "fusion", .run = fx_fuse_epilogues},
        {.name = "winograd", .rule = fx_rule_winograd},
        {.name = "filters", .rule = fx_rule_filters},
        {.name = "narrowing", .rule = fx_rule_narrow_products},
        {.name = "packing", .rule = fx_rule_matrices},
        {.name = "packing", .run = fx_tie_embeddings},
        {.name = "narrowing", .run = fx_tie_narrow_embeddings},
        {.name = "projections", .run = fx_join_narrow_projections},
        {.name = "projections", .run = fx_join_projections},
        {.name = "caches", .run = fx_skip_unread_copies},
        {0},
    };
    fx_run_passes(graph, &fx_cpu, passes);
}

const fx_backend fx_cpu = {
    .name = "CPU", .kernel_for = kernel_for, .before_fusion = layers, .optimise = optimise, .convert = fx_convert};
