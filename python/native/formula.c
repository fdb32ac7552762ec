#include "native.h"

typedef struct {
    PyObject base;
    const fx_formula *formula;
    PyObject *owner; /* NULL if the formula is its own */
} formula_object;

PyTypeObject *formula_type;

PyObject *size_object(const fx_formula *formula, PyObject *owner) {
    int64_t value;
    bool is_number = fx_formula_value(formula, &value);
    formula_object *self = is_number ? NULL : (formula_object *)new_instance(formula_type);
    if (self) {
        self->formula = formula;
        self->owner = Py_XNewRef(owner);
    } else if (!owner) {
        fx_formula_free((fx_formula *)formula);
    }
    return is_number ? PyLong_FromLongLong(value) : (PyObject *)self;
}

PyObject *spec_object(const fx_spec *spec, PyObject *owner) {
    int rank = fx_spec_rank(spec);
    PyObject *shape = rank < 0 ? Py_NewRef(Py_None) : PyTuple_New(rank);
    for (int axis = 0; shape && axis < rank; axis++) {
        PyObject *size = size_object(fx_spec_size(spec, axis), owner);
        if (!size || PyTuple_SetItem(shape, axis, size))
            Py_CLEAR(shape);
    }
    return Py_BuildValue("NsN", text_object(fx_spec_name(spec)), fx_dtype_name(fx_spec_dtype(spec)), shape);
}

static PyObject *formula_text(PyObject *self) {
    return text_object(fx_formula_text(((formula_object *)self)->formula));
}

/* substitute(atoms, values), two tuples of one length. */
static PyObject *formula_substitute(PyObject *self, PyObject *arguments) {
    PyObject *atom_tuple, *value_tuple;
    names atoms = {0};
    bool sound = PyArg_ParseTuple(arguments, "OO", &atom_tuple, &value_tuple) && read_names(atom_tuple, &atoms);
    int64_t *values = sound ? PyMem_Calloc(atoms.count + 1, sizeof *values) : NULL;
    sound = sound && (values || PyErr_NoMemory());
    for (size_t i = 0; sound && i < atoms.count; i++)
        sound = PyArg_Parse(PyTuple_GetItem(value_tuple, (Py_ssize_t)i), "L", &values[i]);
    fx_formula *result = NULL;
    sound = sound && succeeded(fx_formula_substitute(((formula_object *)self)->formula, atoms.count, atoms.items,
                                                     values, &result));
    PyMem_Free(values);
    PyMem_Free((void *)atoms.items);
    return sound ? size_object(result, NULL) : NULL;
}

static void formula_free(PyObject *object) {
    formula_object *self = (formula_object *)object;
    if (self->owner)
        Py_DECREF(self->owner);
    else
        fx_formula_free((fx_formula *)self->formula);
    free_instance(object);
}

static PyObject *depends_on(PyObject *self, PyObject *unused) {
    return PyLong_FromLong(fx_formula_depends_on(((formula_object *)self)->formula));
}

static PyMethodDef methods[] = {
    {"depends_on", depends_on, METH_NOARGS, NULL}, {"substitute", formula_substitute, METH_VARARGS, NULL}, {0}};

PyType_Spec formula_spec = {
    "flexor._native.Formula", sizeof(formula_object), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
    (PyType_Slot[]){{Py_tp_str, formula_text}, {Py_tp_methods, methods}, {Py_tp_dealloc, formula_free}, {0}}};
