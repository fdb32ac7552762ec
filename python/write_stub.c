/* write_stub PATH: writes flexor/_ops.pyi from the library's table of ops. The build runs it, and it is C since a
 * wheel's build cannot import the package: NumPy is not installed there. */
#include <flexor/eager.h>
#include <stdio.h>

static void write_function(FILE *stub, const fx_op_definition *op) {
    fprintf(stub, "\ndef %s(", op->name);
    bool by_name = false;
    for (const fx_formal *formal = op->parameters; formal->name; formal++) {
        fprintf(stub, "%s%s%s: Any", formal == op->parameters ? "" : ", ", formal->by_name && !by_name ? "*, " : "",
                formal->name);
        if (formal->fallback)
            fprintf(stub, " = %s", formal->fallback);
        by_name = formal->by_name;
    }
    fputs(") -> Any:\n    \"\"\"", stub);
    for (const char *at = op->summary; *at; at++)
        fprintf(stub, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    fputs("\"\"\"\n", stub);
}

int main(int count, char **arguments) {
    FILE *stub = count == 2 ? fopen(arguments[1], "w") : NULL;
    if (!stub) {
        fputs("write_stub needs the path of a file that it can write\n", stderr);
        return 1;
    }
    fputs("# Generated from the library's table of ops.\nfrom typing import Any\n\n__all__ = [\n", stub);
    for (size_t i = 0; fx_op_at(i); i++)
        fprintf(stub, "    \"%s\",\n", fx_op_at(i)->name);
    fputs("]\n", stub);
    for (size_t i = 0; fx_op_at(i); i++)
        write_function(stub, fx_op_at(i));
    bool failed = ferror(stub);
    return fclose(stub) || failed;
}
