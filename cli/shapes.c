/* flexor shapes and flexor why */
#include <fnmatch.h>
#include <string.h>

#include "command.h"

enum { WIDEST_COLUMN = 60 };

static const fx_report *open_report(const request *asked) {
    const fx_report *report;
    must(fx_signature_report(open_signature(load_model(asked), asked, true).signature, &report));
    return report;
}

static bool matches(const char *pattern, const char *name) {
    return !pattern || strstr(name, pattern) || !fnmatch(pattern, name, 0) ||
           !fnmatch(formatted("%s:*", pattern), name, 0);
}

static json_t *tensor_json(const fx_report *report, size_t index) {
    json_t *json = spec_json(fx_report_tensor(report, index));
    json_object_set_new(json, "op", json_text(fx_report_op(report, index)));
    return json;
}

typedef struct {
    json_int_t tensors, unranked, sizes[FX_FORMULA_ANONYMOUS + 1];
} tally;

static void count_sizes(tally *counts, const fx_spec *spec) {
    counts->tensors++;
    counts->unranked += fx_spec_rank(spec) < 0;
    for (int axis = 0; axis < fx_spec_rank(spec); axis++)
        counts->sizes[fx_formula_depends_on(fx_spec_size(spec, axis))]++;
}

int shapes_command(const request *asked) {
    const fx_report *report = open_report(asked);
    if (asked->html)
        write_page(asked->html, asked->model, report);
    const fx_spec *spec;
    tally counts = {0};
    size_t width = 0;
    for (size_t i = 0; (spec = fx_report_tensor(report, i)); i++)
        if (matches(asked->match, fx_spec_name(spec))) {
            count_sizes(&counts, spec);
            width = strlen(fx_spec_name(spec)) > width && strlen(fx_spec_name(spec)) <= WIDEST_COLUMN
                        ? strlen(fx_spec_name(spec))
                        : width;
        }
    json_t *list = have(json_array());
    for (size_t i = 0; (spec = fx_report_tensor(report, i)); i++) {
        if (matches(asked->match, fx_spec_name(spec)) && asked->json)
            json_array_append_new(list, tensor_json(report, i));
        else if (matches(asked->match, fx_spec_name(spec)) && !asked->html)
            printf("%-*s  %-8s %s\n", (int)width, harmless(fx_spec_name(spec)), fx_dtype_name(fx_spec_dtype(spec)),
                   shape_text(spec));
    }
    const json_int_t *sizes = counts.sizes;
    if (asked->json)
        print_json(json_pack("{sos{sIsIsIsIsI}}", "tensors", list, "counts", "constant", sizes[FX_FORMULA_NUMBER],
                             "formula", sizes[FX_FORMULA_OF_SHAPES], "data", sizes[FX_FORMULA_OF_DATA], "anonymous",
                             sizes[FX_FORMULA_ANONYMOUS], "unknown_rank", counts.unranked));
    else
        printf(
            "%s%lld tensors%s. Their dimensions: %lld constant, %lld formulas, %lld measures of data, %lld anonymous\n",
            counts.tensors && !asked->html ? "\n" : "", counts.tensors,
            counts.unranked ? formatted(", %lld of unknown rank", counts.unranked) : "", sizes[FX_FORMULA_NUMBER],
            sizes[FX_FORMULA_OF_SHAPES], sizes[FX_FORMULA_OF_DATA], sizes[FX_FORMULA_ANONYMOUS]);
    return 0;
}

int why_command(const request *asked) {
    const fx_report *report = open_report(asked);
    size_t tensor, count;
    must(fx_report_find_tensor(report, asked->tensor, &tensor));
    const fx_spec *spec = fx_report_tensor(report, tensor);
    json_t *json = tensor_json(report, tensor), *axes = have(json_array());
    if (!asked->json)
        printf("%s: %s %s\n", harmless(fx_spec_name(spec)), fx_dtype_name(fx_spec_dtype(spec)), shape_text(spec));
    for (int axis = 0; axis < fx_spec_rank(spec); axis++) {
        const fx_cause *causes;
        must(fx_report_why(report, tensor, axis, &causes, &count));
        json_t *chain = have(json_array());
        if (!asked->json)
            printf("axis %d is %s\n", axis, harmless(fx_formula_text(fx_spec_size(spec, axis))));
        while (count--) {
            const char *op = fx_report_op(report, causes[count].tensor),
                       *name = fx_spec_name(fx_report_tensor(report, causes[count].tensor));
            const fx_source_line *source = fx_report_source(report, causes[count].tensor);
            json_array_append_new(chain, with_source(json_pack("{sososo}", "op", json_text(op), "tensor",
                                                               json_text(name), "text", json_text(causes[count].text)),
                                                     source));
            if (asked->json)
                continue;
            printf("  %s '%s': %s\n", harmless(op), harmless(name), harmless(causes[count].text));
            if (!count || source != fx_report_source(report, causes[count - 1].tensor))
                print_source(source);
        }
        json_array_append_new(axes, chain);
    }
    json_object_set_new(json, "causes", axes);
    if (asked->json)
        print_json(json);
    return 0;
}
