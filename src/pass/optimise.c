#include <stdlib.h>

#include "pass/pass.h"

void fx_run_passes(fx_graph *graph, const fx_backend *host, const fx_pass *passes) {
    const char *skipped = getenv("FLEXOR_SKIP_PASSES");
    if (skipped && !strcmp(skipped, "all"))
        return;
    FX_VECTOR(fx_rule) rules = {0};
    fx_count_uses(graph);
    for (const fx_pass *pass = passes; pass->name; pass++) {
        const bool wanted = !skipped || !strstr(skipped, pass->name);
        if (wanted && pass->run)
            pass->run(graph);
        if (wanted && pass->rule)
            FX_PUSH(&graph->arena, rules, pass->rule);
        if (rules.count && !pass[1].rule) {
            fx_rewrite(graph, host, rules.count, rules.items);
            rules.count = 0;
        }
    }
}

void fx_optimise(fx_graph *graph, const fx_backend *host) {
    static const fx_pass passes[] = {
        {"formulas", .rule = fx_rule_formulas},   {"views", .rule = fx_rule_views},
        {"dilations", .rule = fx_rule_dilations}, {"convolutions", .rule = fx_rule_convolutions},
        {"gathers", .rule = fx_rule_gathers},     {"loops", .rule = fx_rule_loops},
        {"fusion", .run = fx_fuse_maps},          {"streaming", .run = fx_fuse_streams},
        {"widening", .run = fx_fuse_widening},    {0},
    };
    fx_run_passes(graph, host, passes);
}
