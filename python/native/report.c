/* What is known of a signature before it runs. */
#include "native.h"

bool read_what_ifs(PyObject *shapes, what_ifs *result) {
    Py_ssize_t count = PyTuple_Size(shapes);
    if (count < 0)
        return false;
    if (!(result->items = PyMem_Calloc((size_t)count + 1, sizeof *result->items)))
        return PyErr_NoMemory();
    bool sound = true;
    while (sound && result->count < (size_t)count) {
        fx_what_if *item = &result->items[result->count];
        PyObject *tuple;
        names sizes = {0};
        sound = PyArg_ParseTuple(PyTuple_GetItem(shapes, (Py_ssize_t)result->count++), "sO", &item->name, &tuple) &&
                read_names(tuple, &sizes);
        item->rank = (int)sizes.count;
        item->sizes = sizes.items;
    }
    return sound;
}

void free_what_ifs(what_ifs *list) {
    for (size_t i = 0; i < list->count; i++)
        PyMem_Free((void *)list->items[i].sizes);
    PyMem_Free(list->items);
}

PyObject *list_findings(fx_signature *signature, PyObject *kind, PyObject *owner) {
    const fx_report *report;
    const fx_finding *finding;
    int number;
    if (!PyArg_Parse(kind, "i", &number) || !succeeded(fx_signature_report(signature, &report)))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && (finding = fx_report_finding(report, number, i)); i++) {
        PyObject *item =
            Py_BuildValue("NNNN", text_object(finding->op), text_object(finding->node), text_object(finding->text),
                          finding->condition ? size_object(finding->condition, owner) : Py_NewRef(Py_None));
        if (!item || PyList_Append(list, item))
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

PyObject *find_tensor(fx_signature *signature, PyObject *name, PyObject *owner) {
    const fx_report *report;
    const char *text;
    size_t index;
    if (!PyArg_Parse(name, "s", &text) || !succeeded(fx_signature_report(signature, &report)) ||
        !succeeded(fx_report_find_tensor(report, text, &index)))
        return NULL;
    return spec_object(fx_report_tensor(report, index), owner);
}
