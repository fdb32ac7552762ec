/* flexor check, and findings as the other commands show them. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "command.h"

/* In the order in which they are printed. */
static const struct {
    fx_finding_kind kind;
    const char *name;
} kinds[] = {{FX_SIZES, "sizes"},
             {FX_REQUIRES, "requires"},
             {FX_ASSUMES, "assumes"},
             {FX_WARNINGS, "warnings"},
             {FX_PROBLEMS, "problems"}};
enum { KINDS = sizeof kinds / sizeof *kinds, LARGEST_SOURCE = 1 << 22 };

/* The lines of a file that a model names, which is read only if it is a Python source. Each is read once. */
static const json_t *lines_of(const char *path) {
    static json_t *files;
    files = files ? files : have(json_object());
    json_t *lines = json_object_get(files, path);
    if (lines)
        return lines;
    json_object_set_new_nocheck(files, path, lines = have(json_array()));
    struct stat about;
    const bool readable =
        has_ending(path, ".py") && !stat(path, &about) && S_ISREG(about.st_mode) && about.st_size <= LARGEST_SOURCE;
    FILE *file = readable ? fopen(path, "r") : NULL;
    char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) >= 0;) {
        const char *start = line + strspn(line, " \t");
        json_array_append_new(lines, json_bytes(start, strcspn(start, "\r\n")));
    }
    free(line);
    if (file)
        fclose(file);
    return lines;
}

static const char *text_of(const fx_source_line *source) {
    return source->text ? source->text
                        : json_string_value(json_array_get(lines_of(source->file), (size_t)source->line - 1));
}

json_t *with_source(json_t *json, const fx_source_line *source) {
    if (source)
        json_object_update_new(json, json_pack("{sosiso?}", "file", json_text(source->file), "line", source->line,
                                               "source", text_of(source) ? json_text(text_of(source)) : NULL));
    return json;
}

void print_source(const fx_source_line *source) {
    const char *text = source ? text_of(source) : NULL;
    if (source)
        printf("    at %s:%d%s%s\n", harmless(source->file), source->line, text ? ": " : "",
               text ? harmless(text) : "");
}

json_t *findings_json(const fx_report *report) {
    json_t *all = have(json_object());
    for (int k = 0; k < KINDS; k++) {
        json_t *list = have(kinds[k].kind == FX_SIZES ? json_object() : json_array());
        const fx_finding *finding;
        for (size_t i = 0; (finding = fx_report_finding(report, kinds[k].kind, i)); i++)
            if (kinds[k].kind == FX_SIZES)
                json_object_set_new(list, json_string_value(json_text(finding->node)), json_text(finding->text));
            else
                json_array_append_new(list,
                                      with_source(json_pack("{sososo}", "op", json_text(finding->op), "node",
                                                            json_text(finding->node), "text", json_text(finding->text)),
                                                  finding->source));
        json_object_set_new(all, kinds[k].name, list);
    }
    return all;
}

static void print_findings(const fx_report *report) {
    for (int k = 0; k < KINDS; k++) {
        const fx_finding *finding;
        for (size_t i = 0; (finding = fx_report_finding(report, kinds[k].kind, i)); i++) {
            if (kinds[k].kind == FX_SIZES) {
                printf("%s: %s\n", harmless(finding->node), harmless(finding->text));
                continue;
            }
            if (!i)
                printf("%s:\n", kinds[k].name);
            printf("  %s '%s': %s\n", harmless(finding->op), harmless(finding->node), harmless(finding->text));
            print_source(finding->source);
        }
    }
}

/* What only compiling finds is an error, as it would be for a run. */
int check_command(const request *asked) {
    fx_signature *signature = open_signature(load_model(asked), asked, true).signature;
    const fx_report *report;
    must(fx_signature_report(signature, &report));
    const bool broken = fx_report_finding(report, FX_PROBLEMS, 0);
    if (asked->json)
        print_json(findings_json(report));
    else
        print_findings(report);
    if (!broken)
        must(fx_signature_prepare(signature));
    if (!broken && !asked->json)
        printf("no problems\n");
    return broken ? EXIT_FAULT : 0;
}
