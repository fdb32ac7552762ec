#include "native.h"

typedef struct {
    PyObject base;
    fx_variable *variable;
    PyObject *model; /* that owns it, or NULL */
} variable_object;

PyTypeObject *variable_type;

fx_variable *variable_of(PyObject *self) {
    return ((variable_object *)self)->variable;
}

/* Variable(name, array) */
static PyObject *variable_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    const char *name;
    PyObject *array;
    borrowed_tensor initial = {0};
    variable_object *self = PyArg_ParseTuple(arguments, "sO", &name, &array) && borrow_array(array, &initial)
                                ? (variable_object *)new_instance(type)
                                : NULL;
    if (self && !succeeded(fx_variable_create(name, initial.tensor, &self->variable)))
        Py_CLEAR(self);
    return_tensor(&initial);
    return (PyObject *)self;
}

PyObject *model_variable(PyObject *owner, fx_variable *variable) {
    variable_object *self = (variable_object *)new_instance(variable_type);
    if (self)
        *self = (variable_object){self->base, variable, Py_NewRef(owner)};
    return (PyObject *)self;
}

PyObject *list_variables(PyObject *owner, fx_model *model, variable_at at) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list; i++) {
        fx_variable *variable = NULL;
        if (succeeded(at(model, i, &variable)) && !variable)
            break;
        PyObject *self = variable ? model_variable(owner, variable) : NULL;
        append(&list, self ? Py_BuildValue("NN", text_object(fx_variable_name(variable)), self) : NULL);
    }
    return list;
}

static PyObject *get(PyObject *self, PyObject *unused) {
    fx_tensor *value;
    return succeeded(fx_variable_get(variable_of(self), &value)) ? array_from_tensor(value) : NULL;
}

static PyObject *set(PyObject *self, PyObject *array) {
    borrowed_tensor value = {0};
    bool sound = borrow_array(array, &value) && succeeded(fx_variable_set(variable_of(self), value.tensor));
    return_tensor(&value);
    return sound ? Py_NewRef(Py_None) : NULL;
}

static void variable_free(PyObject *self) {
    PyObject *model = ((variable_object *)self)->model;
    fx_variable_free(model ? NULL : variable_of(self));
    Py_XDECREF(model);
    free_instance(self);
}

static PyMethodDef methods[] = {{"get", get, METH_NOARGS, NULL}, {"set", set, METH_O, NULL}, {0}};

PyType_Spec variable_spec = {
    "flexor._native.Variable", sizeof(variable_object), 0, 0,
    (PyType_Slot[]){{Py_tp_new, variable_new}, {Py_tp_methods, methods}, {Py_tp_dealloc, variable_free}, {0}}};
