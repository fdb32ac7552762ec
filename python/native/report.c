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

typedef struct {
    PyObject base;
    const fx_report *report;
    PyObject *owner;
} report_object;

PyTypeObject *report_type;

PyObject *report_in(PyObject *owner, const fx_report *report) {
    report_object *self = (report_object *)new_instance(report_type);
    if (self) {
        self->report = report;
        self->owner = Py_NewRef(owner);
    }
    return (PyObject *)self;
}

static void report_free(PyObject *self) {
    Py_DECREF(((report_object *)self)->owner);
    free_instance(self);
}

static const fx_report *report_of(PyObject *self) {
    return ((report_object *)self)->report;
}

static PyObject *source_object(const fx_source_line *source) {
    return source ? Py_BuildValue("NiN", PyUnicode_DecodeFSDefault(source->file), source->line,
                                  source->text ? text_object(source->text) : Py_NewRef(Py_None))
                  : Py_NewRef(Py_None);
}

static PyObject *finding_object(const fx_finding *finding, PyObject *owner) {
    return Py_BuildValue("NNNNN", text_object(finding->op), text_object(finding->node), text_object(finding->text),
                         finding->condition ? size_object(finding->condition, owner) : Py_NewRef(Py_None),
                         source_object(finding->source));
}

static PyObject *findings(PyObject *self, PyObject *kind) {
    const fx_finding *finding;
    int number;
    PyObject *list = PyArg_Parse(kind, "i", &number) ? PyList_New(0) : NULL;
    for (size_t i = 0; list && (finding = fx_report_finding(report_of(self), number, i)); i++)
        append(&list, finding_object(finding, self));
    return list;
}

static void add_found(void *list, fx_finding_kind kind, const fx_finding *finding) {
    if (*(PyObject **)list)
        append(list, Py_BuildValue("iN", kind, finding_object(finding, NULL)));
}

/* check(a tuple with an array or None for each input) */
static PyObject *check(PyObject *self, PyObject *arrays) {
    const Py_ssize_t count = PyTuple_Size(arrays);
    if (count < 0)
        return NULL;
    borrowed_tensor *borrowed = PyMem_Calloc((size_t)count + 1, sizeof *borrowed + sizeof(fx_tensor *));
    if (!borrowed)
        return PyErr_NoMemory();
    fx_tensor **inputs = (fx_tensor **)(borrowed + count);
    PyObject *list = PyList_New(0);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        if (PyTuple_GetItem(arrays, i) != Py_None && !borrow_array(PyTuple_GetItem(arrays, i), &borrowed[i]))
            Py_CLEAR(list);
        inputs[i] = borrowed[i].tensor;
    }
    if (list && !succeeded(fx_report_check(report_of(self), inputs, add_found, (void *)&list)))
        Py_CLEAR(list);
    for (Py_ssize_t i = 0; i < count; i++)
        return_tensor(&borrowed[i]);
    PyMem_Free(borrowed);
    return list;
}

static PyObject *find(PyObject *self, PyObject *name) {
    const char *text;
    size_t index;
    return PyArg_Parse(name, "s", &text) && succeeded(fx_report_find_tensor(report_of(self), text, &index))
               ? PyLong_FromSize_t(index)
               : NULL;
}

/* tensor(index) is its spec, op, source and operands; or None past the last. */
static PyObject *tensor(PyObject *self, PyObject *argument) {
    const fx_report *report = report_of(self);
    const size_t index = PyLong_AsSize_t(argument);
    if (!fx_report_tensor(report, index))
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    PyObject *operands = PyList_New(0);
    for (size_t i = 0, operand; operands && fx_report_operand(report, index, i, &operand); i++)
        append(&operands, PyLong_FromSize_t(operand));
    return Py_BuildValue("NNNN", spec_object(fx_report_tensor(report, index), self),
                         text_object(fx_report_op(report, index)), source_object(fx_report_source(report, index)),
                         operands);
}

/* why(tensor, axis) */
static PyObject *why(PyObject *self, PyObject *arguments) {
    Py_ssize_t index;
    int axis;
    const fx_cause *causes;
    size_t count = 0;
    PyObject *list = PyArg_ParseTuple(arguments, "ni", &index, &axis) &&
                             succeeded(fx_report_why(report_of(self), (size_t)index, axis, &causes, &count))
                         ? PyList_New(0)
                         : NULL;
    for (size_t i = 0; list && i < count; i++)
        append(&list, Py_BuildValue("nN", (Py_ssize_t)causes[i].tensor, text_object(causes[i].text)));
    return list;
}

/* find_link(tensor, axis) */
static PyObject *find_link(PyObject *self, PyObject *arguments) {
    Py_ssize_t index;
    int axis;
    size_t found;
    return PyArg_ParseTuple(arguments, "ni", &index, &axis) &&
                   succeeded(fx_report_find_link(report_of(self), (size_t)index, axis, &found))
               ? PyLong_FromSize_t(found)
               : NULL;
}

/* Each is [the earlier links, (tensor, text, adds), ...]. */
static PyObject *links(PyObject *self, PyObject *unused) {
    PyObject *list = PyList_New(0);
    for (size_t index = 0; list; index++) {
        const fx_link *link;
        if (!succeeded(fx_report_link(report_of(self), index, &link)))
            Py_CLEAR(list);
        if (!list || !link)
            break;
        PyObject *earlier = PyList_New(0);
        for (size_t i = 0; earlier && i < link->earlier_count; i++)
            append(&earlier, PyLong_FromSize_t(link->earlier[i]));
        PyObject *item = Py_BuildValue("[N]", earlier);
        for (size_t i = 0; item && i < link->cause_count; i++)
            append(&item, Py_BuildValue("nNi", (Py_ssize_t)link->causes[i].tensor, text_object(link->causes[i].text),
                                        link->adds[i]));
        append(&list, item);
    }
    return list;
}

static PyMethodDef methods[] = {
    {"check", check, METH_O, NULL},
    {"find", find, METH_O, NULL},
    {"find_link", find_link, METH_VARARGS, NULL},
    {"findings", findings, METH_O, NULL},
    {"links", links, METH_NOARGS, NULL},
    {"tensor", tensor, METH_O, NULL},
    {"why", why, METH_VARARGS, NULL},
    {0},
};

PyType_Spec report_spec = {"flexor._native.Report", sizeof(report_object), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                           (PyType_Slot[]){{Py_tp_methods, methods}, {Py_tp_dealloc, report_free}, {0}}};
