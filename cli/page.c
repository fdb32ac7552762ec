/* flexor shapes --html: one file that holds the report as JSON, the page's own parts and the layout library. */
#include <stdlib.h>

#include "command.h"

#define EMBED(name, path) __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(page_frame, PAGE_FOLDER "/frame.html");
EMBED(page_scopes, PAGE_FOLDER "/scopes.js");
EMBED(page_drawing, PAGE_FOLDER "/drawing.js");
EMBED(page_controls, PAGE_FOLDER "/controls.js");
EMBED(page_layout, DAGRE);
extern const char page_frame[], page_scopes[], page_drawing[], page_controls[], page_layout[];

static json_t *size_json(const fx_report *report, size_t tensor, int axis) {
    const fx_formula *size = fx_spec_size(fx_report_tensor(report, tensor), axis);
    const fx_cause *causes;
    size_t count;
    must(fx_report_why(report, tensor, axis, &causes, &count));
    json_t *chain = have(json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(chain, json_pack("[Io]", (json_int_t)causes[i].tensor, json_text(causes[i].text)));
    return json_pack("{sosiso}", "text", json_text(fx_formula_text(size)), "kind", fx_formula_depends_on(size),
                     "causes", chain);
}

static json_t *tensor_json(const fx_report *report, size_t tensor) {
    const fx_spec *spec = fx_report_tensor(report, tensor);
    json_t *sizes = fx_spec_rank(spec) < 0 ? json_null() : have(json_array()), *operands = have(json_array());
    for (int axis = 0; axis < fx_spec_rank(spec); axis++)
        json_array_append_new(sizes, size_json(report, tensor, axis));
    for (size_t i = 0, operand; fx_report_operand(report, tensor, i, &operand); i++)
        json_array_append_new(operands, json_integer((json_int_t)operand));
    return json_pack("{sososssoso}", "name", json_text(fx_spec_name(spec)), "op",
                     json_text(fx_report_op(report, tensor)), "dtype", fx_dtype_name(fx_spec_dtype(spec)), "sizes",
                     sizes, "operands", operands);
}

/* Only a string can hold a '<', and escaped it cannot end the script element. */
static int write_escaped(const char *text, size_t size, void *file) {
    for (size_t i = 0; i < size; i++)
        if (text[i] == '<')
            fputs("\\u003c", file);
        else
            fputc(text[i], file);
    return 0;
}

void write_page(const char *path, const char *title, const fx_report *report) {
    json_t *tensors = have(json_array());
    for (size_t i = 0; fx_report_tensor(report, i); i++)
        json_array_append_new(tensors, have(tensor_json(report, i)));
    json_t *all = have(json_pack("{sososososo}", "title", json_text(title), "tensors", tensors, "requires",
                                 findings_json(report, FX_REQUIRES), "assumes", findings_json(report, FX_ASSUMES),
                                 "problems", findings_json(report, FX_PROBLEMS)));
    FILE *file = fopen(path, "w");
    if (file) {
        fprintf(file, "%s<script id=\"report\" type=\"application/json\">", page_frame);
        json_dump_callback(all, write_escaped, file, JSON_COMPACT);
        fprintf(file,
                "</script>\n<script>\n/* dagre and graphlib, (c) Chris Pettitt; lodash, (c) OpenJS Foundation. MIT "
                "licence. */\n%s\n</script>\n",
                page_layout);
        fprintf(file, "<script>\n\"use strict\";\n%s%s%s</script>\n", page_scopes, page_drawing, page_controls);
    }
    if (!file || ferror(file) || fclose(file))
        quit(EXIT_FAULT, "cannot write '%s': %m", path);
    json_decref(all);
}
