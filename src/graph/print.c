#include "graph/op.h"

static void print_uses(fx_text *text, int count, fx_value *const *values) {
    for (int i = 0; i < count; i++) {
        fx_text_add(text, "%s", i ? ", " : "");
        if (fx_is_known(values[i]))
            fx_text_add(text, "constant %s", FX_SHAPE(&values[i]->shape));
        else
            fx_text_add(text, "v%d", values[i]->id);
    }
}

static void print_region(fx_text *text, const fx_region *region, int indent) {
    for (int n = 0; n < region->nodes.count; n++) {
        const fx_node *node = region->nodes.items[n];
        if (node->need != FX_NEEDED)
            continue;
        fx_text_add(text, "%*s%s(", indent, "", node->op->name);
        print_uses(text, node->input_count, node->inputs);
        fx_text_add(text, ") ->");
        for (int i = 0; i < node->output_count; i++) {
            const fx_value *output = node->outputs[i];
            fx_text_add(text, " v%d %s %s", output->id, fx_dtype_name(output->dtype), FX_SHAPE(&output->shape));
        }
        fx_text_add(text, "  # %s\n", node->origin->name);
        for (int k = 0; k < 2 && node->inner[k]; k++)
            print_region(text, node->inner[k], indent + 2);
    }
    fx_text_add(text, "%*sresults ", indent, "");
    print_uses(text, region->results.count, region->results.items);
    fx_text_add(text, "\n");
}

void fx_graph_print(fx_text *text, const fx_graph *graph) {
    print_region(text, &graph->root, 0);
}
