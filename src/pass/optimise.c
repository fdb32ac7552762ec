/* The passes by name, in their order. */
#include <stdlib.h>

#include "pass/pass.h"
#include "pass/rewrite.h"

static const struct {
    const char *name;
    fx_rule rule;
} rules[] = {
    {"formulas", fx_rule_formulas},         {"views", fx_rule_views},     {"dilations", fx_rule_dilations},
    {"convolutions", fx_rule_convolutions}, {"gathers", fx_rule_gathers}, {"loops", fx_rule_loops},
};

static const struct {
    const char *name;
    void (*run)(fx_graph *graph);
} passes[] = {
    {"prologues", fx_fuse_prologues}, {"joins", fx_fuse_joins},       {"winograd", fx_choose_winograd},
    {"filters", fx_pack_filters},     {"fusion", fx_fuse_maps},       {"streaming", fx_fuse_streams},
    {"widening", fx_fuse_widening},   {"packing", fx_pack_constants},
};

static bool is_wanted(const char *skipped, const char *name) {
    return !skipped || !(strstr(skipped, name) || !strcmp(skipped, "all"));
}

void fx_optimise(fx_graph *graph, const fx_backend *host) {
    const char *skipped = getenv("FLEXOR_SKIP_PASSES");
    fx_rule wanted[FX_COUNT(rules) + 1] = {0};
    for (size_t i = 0, count = 0; i < FX_COUNT(rules); i++)
        if (is_wanted(skipped, rules[i].name))
            wanted[count++] = rules[i].rule;
    if (wanted[0])
        fx_rewrite(graph, host, wanted);
    for (size_t i = 0; i < FX_COUNT(passes); i++)
        if (is_wanted(skipped, passes[i].name))
            passes[i].run(graph);
}
