/* flexor shapes --html: the page, with the report as JSON in the place that it leaves for one. */
#include <stdlib.h>
#include <string.h>

#include "command.h"

__asm__(".pushsection .rodata\nflexor_page: .incbin \"" PAGE "\"\n.byte 0\n.popsection");
extern const char flexor_page[];

static json_t *size_json(const fx_report *report, size_t tensor, int axis) {
    const fx_formula *size = fx_spec_size(fx_report_tensor(report, tensor), axis);
    size_t link;
    must(fx_report_find_link(report, tensor, axis, &link));
    return json_pack("{sosisI}", "text", json_text(fx_formula_text(size)), "kind", fx_formula_depends_on(size), "link",
                     (json_int_t)link);
}

/* Whether it has the several operands of the output before it, which the page then needs only once. */
static bool repeats_operands(const fx_report *report, size_t tensor) {
    size_t unused;
    if (!tensor || !fx_report_operand(report, tensor, 1, &unused) || !fx_report_operand(report, tensor - 1, 1, &unused))
        return false;
    const char *name = fx_spec_name(fx_report_tensor(report, tensor));
    return !strncmp(name, fx_spec_name(fx_report_tensor(report, tensor - 1)), (size_t)(strrchr(name, ':') + 1 - name));
}

static json_t *tensor_json(const fx_report *report, size_t tensor) {
    const fx_spec *spec = fx_report_tensor(report, tensor);
    json_t *sizes = fx_spec_rank(spec) < 0 ? json_null() : have(json_array()), *operands = have(json_array());
    for (int axis = 0; axis < fx_spec_rank(spec); axis++)
        json_array_append_new(sizes, size_json(report, tensor, axis));
    const bool repeats = repeats_operands(report, tensor);
    for (size_t i = 0, operand; !repeats && fx_report_operand(report, tensor, i, &operand); i++)
        json_array_append_new(operands, json_integer((json_int_t)operand));
    return with_source(json_pack("{sososssoso}", "name", json_text(fx_spec_name(spec)), "op",
                                 json_text(fx_report_op(report, tensor)), "dtype", fx_dtype_name(fx_spec_dtype(spec)),
                                 "sizes", sizes, "operands", operands),
                       fx_report_source(report, tensor));
}

/* [the earlier links, [tensor, text, adds], ...] */
static json_t *link_json(const fx_link *link) {
    json_t *earlier = have(json_array()), *json = have(json_pack("[o]", earlier));
    for (size_t i = 0; i < link->earlier_count; i++)
        json_array_append_new(earlier, json_integer((json_int_t)link->earlier[i]));
    for (size_t i = 0; i < link->cause_count; i++)
        json_array_append_new(json, json_pack("[Iob]", (json_int_t)link->causes[i].tensor,
                                              json_text(link->causes[i].text), link->adds[i]));
    return json;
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

static void write_json(FILE *file, const char *before, json_t *json) {
    fputs(before, file);
    json_dump_callback(have(json), write_escaped, file, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(json);
}

/* Item by item, since a tree of them all would take many times the memory of the report. */
static void write_report(FILE *file, const char *title, const fx_report *report) {
    write_json(file, "{\"title\":", json_text(title));
    write_json(file, ",\"findings\":", findings_json(report));
    fputs(",\"tensors\":[", file);
    for (size_t i = 0; fx_report_tensor(report, i); i++)
        write_json(file, i ? "," : "", tensor_json(report, i));
    fputs("],\"links\":[", file);
    for (size_t i = 0;; i++) {
        const fx_link *link;
        must(fx_report_link(report, i, &link));
        if (!link)
            break;
        write_json(file, i ? "," : "", link_json(link));
    }
    fputs("]}", file);
}

void write_page(const char *path, const char *title, const fx_report *report) {
    FILE *file = fopen(path, "w");
    if (file) {
        const char *gap = strstr(flexor_page, "@REPORT@");
        fwrite(flexor_page, 1, (size_t)(gap - flexor_page), file);
        write_report(file, title, report);
        fputs(gap + strlen("@REPORT@"), file);
    }
    if (!file || ferror(file) || fclose(file))
        quit(EXIT_FAULT, "cannot write '%s': %m", path);
}
