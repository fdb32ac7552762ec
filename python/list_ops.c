/* list_ops PATH: writes the library's table of ops for describe_ops.py, as a line for each op followed by an indented
 * one for each of its parameters. It is C since a wheel's build cannot import the package: NumPy is not installed. */
#include <flexor/eager.h>
#include <stdio.h>

static void write_op(FILE *list, const fx_op_definition *op) {
    int named_results = 0;
    while (op->result_names && op->result_names[named_results])
        named_results++;
    fprintf(list, "%s\t%d\t%d\t%s\n", op->name, (int)op->results, named_results, op->summary);
    for (const fx_formal *formal = op->parameters; formal->name; formal++)
        fprintf(list, "\t%s\t%d\t%d\t%s\n", formal->name, (int)formal->role, formal->by_name,
                formal->fallback ? formal->fallback : "");
}

int main(int count, char **arguments) {
    FILE *list = count == 2 ? fopen(arguments[1], "w") : NULL;
    if (!list) {
        fputs("list_ops needs the path of a file that it can write\n", stderr);
        return 1;
    }
    for (size_t i = 0; fx_op_at(i); i++)
        write_op(list, fx_op_at(i));
    bool failed = ferror(list);
    return fclose(list) || failed;
}
