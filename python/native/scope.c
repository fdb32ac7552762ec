/* A scope, for flexor._trace. Its values are capsules, which are sound only while the scope lives. */
#include "native.h"

typedef struct {
    PyObject base;
    fx_scope *root, *scope; /* the second is that of the branch or loop that is being built */
    PyObject *locate;       /* gives the caller's (file, line, text) or None; or NULL */
} scope_object;

#define VALUE "flexor value"

fx_scope *scope_of(PyObject *self) {
    return ((scope_object *)self)->scope;
}

/* The scope, told which line of the caller's adds to it. */
static fx_scope *located(PyObject *self) {
    PyObject *locate = ((scope_object *)self)->locate, *found = locate ? PyObject_CallNoArgs(locate) : NULL;
    const char *file = NULL, *text = NULL;
    int line = 0;
    if (found && (found == Py_None || PyArg_ParseTuple(found, "yiz", &file, &line, &text)))
        fx_scope_set_line(scope_of(self), file, line, text);
    Py_XDECREF(found);
    return scope_of(self);
}

/* An exception from a part of a branch or loop is the cause of the scope's own error, so it is the one raised. */
static bool built(PyObject *self) {
    fx_status status = fx_scope_recover(scope_of(self));
    if (!PyErr_Occurred())
        return succeeded(status);
    fx_status_free(status);
    return false;
}

/* What a Scope has just built, or else its error. */
static PyObject *value_object(PyObject *self, fx_output *value) {
    return built(self) ? PyCapsule_New(value, VALUE, NULL) : NULL;
}

static PyObject *output_list(PyObject *self, const fx_operation *operation) {
    PyObject *list = built(self) ? PyList_New(0) : NULL;
    fx_output *value;
    for (size_t i = 0; list && (value = fx_operation_output(operation, i)); i++)
        append(&list, value_object(self, value));
    return list;
}

int read_value(PyObject *object, void *value) {
    return (*(fx_output **)value = PyCapsule_GetPointer(object, VALUE)) != NULL;
}

int read_values(PyObject *list, void *result) {
    value_list *read = result;
    Py_ssize_t count = PyList_Size(list);
    if (count < 0)
        return false;
    if (!(read->items = PyMem_Calloc((size_t)count + 1, sizeof(fx_output *)))) {
        PyErr_NoMemory();
        return false;
    }
    for (; read->count < (size_t)count; read->count++) {
        PyObject *item = PyList_GetItem(list, (Py_ssize_t)read->count);
        if (item != Py_None && !read_value(item, &read->items[read->count]))
            return false;
    }
    return true;
}

static PyObject *scope_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyObject *locate = NULL;
    scope_object *self = PyArg_ParseTuple(arguments, "|O", &locate) ? (scope_object *)new_instance(type) : NULL;
    if (self)
        self->locate = Py_XNewRef(locate);
    if (self && !(self->scope = self->root = fx_scope_new())) {
        Py_DECREF(self);
        return PyErr_NoMemory();
    }
    return (PyObject *)self;
}

static void scope_free(PyObject *self) {
    fx_scope_free(((scope_object *)self)->root);
    Py_XDECREF(((scope_object *)self)->locate);
    free_instance(self);
}

/* placeholder(name, dtype, a tuple of str or None for any size; or None for any rank) */
static PyObject *placeholder(PyObject *self, PyObject *arguments) {
    const char *name, *dtype;
    PyObject *shape;
    if (!PyArg_ParseTuple(arguments, "ssO", &name, &dtype, &shape))
        return NULL;
    Py_ssize_t rank = shape == Py_None ? 0 : PyTuple_Size(shape);
    const char **sizes = rank < 0 ? NULL : PyMem_Calloc((size_t)rank + 1, sizeof *sizes);
    bool sound = sizes || (rank >= 0 && PyErr_NoMemory());
    for (Py_ssize_t axis = 0; sound && axis < rank; axis++)
        sound = PyArg_Parse(PyTuple_GetItem(shape, axis), "z", &sizes[axis]);
    fx_output *value =
        sound ? fx_placeholder(scope_of(self), name, dtype_named(dtype), shape == Py_None ? -1 : (int)rank, sizes)
              : NULL;
    PyMem_Free((void *)sizes);
    return value_object(self, value);
}

static PyObject *constant(PyObject *self, PyObject *array) {
    borrowed_tensor borrowed = {0};
    fx_output *value = borrow_array(array, &borrowed) ? fx_const(scope_of(self), borrowed.tensor) : NULL;
    return_tensor(&borrowed);
    return value_object(self, value);
}

static PyObject *call_op(PyObject *self, PyObject *arguments) {
    const char *op = NULL;
    value_list given = {0};
    fx_output *value = PyArg_ParseTuple(arguments, "sO&", &op, read_values, &given)
                           ? fx_call_op(located(self), op, given.count, given.items)
                           : NULL;
    PyMem_Free(given.items);
    return packed_results(fx_op_named(op), output_list(self, fx_output_operation(value)));
}

static PyObject *set_shape(PyObject *self, PyObject *arguments) {
    fx_output *value = NULL;
    value_list sizes = {0};
    if (PyArg_ParseTuple(arguments, "O&O&", read_value, &value, read_values, &sizes))
        value = fx_set_shape(located(self), value, (int)sizes.count, sizes.items);
    PyMem_Free(sizes.items);
    return value_object(self, value);
}

static PyObject *print(PyObject *self, PyObject *list) {
    value_list given = {0};
    fx_output *value = read_values(list, &given) ? fx_print(located(self), given.count, given.items) : NULL;
    PyMem_Free(given.items);
    return value_object(self, value);
}

static PyObject *spec(PyObject *self, PyObject *object) {
    fx_output *value;
    const fx_spec *found = read_value(object, &value) ? fx_output_spec(value) : NULL;
    return built(self) ? spec_object(found, self) : NULL;
}

static PyObject *formula(PyObject *self, PyObject *object) {
    fx_output *value;
    const fx_formula *found = read_value(object, &value) ? fx_output_formula(value) : NULL;
    return !built(self) ? NULL : found ? size_object(found, self) : Py_NewRef(Py_None);
}

/* variable(Variable, a value to assign or None to read) */
static PyObject *use_variable(PyObject *self, PyObject *arguments) {
    PyObject *variable, *given;
    fx_output *value = NULL;
    if (PyArg_ParseTuple(arguments, "O!O", variable_type, &variable, &given) &&
        (given == Py_None || read_value(given, &value)))
        value = value ? fx_assign(located(self), variable_of(variable), value)
                      : fx_read(located(self), variable_of(variable));
    return value_object(self, value);
}

/* model(Model, a value or None for each of its inputs) */
static PyObject *call_model(PyObject *self, PyObject *arguments) {
    PyObject *model;
    value_list inputs = {0};
    const fx_operation *call = PyArg_ParseTuple(arguments, "O!O&", model_type, &model, read_values, &inputs)
                                   ? fx_call_model(located(self), signature_of(model), inputs.items)
                                   : NULL;
    PyMem_Free(inputs.items);
    return output_list(self, call);
}

/* call(Scope, its inputs, its outputs, whether its side effects run, an argument for each input) */
static PyObject *call_scope(PyObject *self, PyObject *arguments) {
    PyObject *other;
    value_list inputs = {0}, outputs = {0}, given = {0};
    int effects;
    const fx_operation *call = NULL;
    if (PyArg_ParseTuple(arguments, "O!O&O&pO&", Py_TYPE(self), &other, read_values, &inputs, read_values, &outputs,
                         &effects, read_values, &given) &&
        (given.count == inputs.count || PyErr_Format(PyExc_TypeError, "each input needs one argument")))
        call = fx_call_scope(located(self), effects ? fx_scope_after_effects(scope_of(other)) : scope_of(other),
                             inputs.count, inputs.items, outputs.count, outputs.items, given.items);
    PyMem_Free(inputs.items);
    PyMem_Free(outputs.items);
    PyMem_Free(given.items);
    return output_list(self, call);
}

typedef struct {
    scope_object *self;
    PyObject *callables[2]; /* from a list of values to another */
    size_t parameter_count;
} parts;

static void build_part(fx_scope *scope, fx_output *const *parameters, const parts *given, int which) {
    PyObject *list = PyList_New((Py_ssize_t)given->parameter_count);
    for (size_t i = 0; list && i < given->parameter_count; i++) {
        PyObject *item = PyCapsule_New(parameters[i], VALUE, NULL);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item))
            Py_CLEAR(list);
    }
    fx_scope *outer = given->self->scope;
    given->self->scope = scope;
    PyObject *returned = PyObject_CallFunction(given->callables[which], "N", list);
    given->self->scope = outer;
    value_list results = {0};
    if (returned && read_values(returned, &results))
        fx_yield(scope, results.count, results.items);
    PyMem_Free(results.items);
    Py_XDECREF(returned);
}

static void first_part(fx_scope *scope, fx_output *const *parameters, void *context) {
    build_part(scope, parameters, context, 0);
}

static void second_part(fx_scope *scope, fx_output *const *parameters, void *context) {
    build_part(scope, parameters, context, 1);
}

static PyObject *branch(PyObject *self, PyObject *arguments) {
    parts given = {(scope_object *)self};
    fx_output *condition;
    if (!PyArg_ParseTuple(arguments, "O&OO", read_value, &condition, &given.callables[0], &given.callables[1]))
        return NULL;
    return output_list(self, fx_if(located(self), condition, first_part, second_part, &given));
}

/* loop(inputs, how many are carried, body, condition); with None for a condition it goes along the other inputs. */
static PyObject *loop(PyObject *self, PyObject *arguments) {
    parts given = {(scope_object *)self};
    value_list inputs = {0};
    Py_ssize_t carried;
    const fx_operation *operation = NULL;
    if (PyArg_ParseTuple(arguments, "O&nOO", read_values, &inputs, &carried, &given.callables[0],
                         &given.callables[1])) {
        given.parameter_count = inputs.count;
        operation = given.callables[1] == Py_None
                        ? fx_for_each(located(self), (size_t)carried, inputs.count, inputs.items, first_part, &given)
                        : fx_while(located(self), inputs.count, inputs.items, second_part, first_part, &given);
    }
    PyMem_Free(inputs.items);
    return output_list(self, operation);
}

/* gradients(values, a weight or None for each, sources) */
static PyObject *gradients(PyObject *self, PyObject *arguments) {
    value_list values = {0}, weights = {0}, sources = {0};
    const fx_operation *operation = NULL;
    if (PyArg_ParseTuple(arguments, "O&O&O&", read_values, &values, read_values, &weights, read_values, &sources))
        operation = fx_gradients(located(self), values.count, values.items,
                                 weights.count == values.count ? weights.items : NULL, sources.count, sources.items);
    PyMem_Free(values.items);
    PyMem_Free(weights.items);
    PyMem_Free(sources.items);
    return output_list(self, operation);
}

/* report(inputs, outputs) */
static PyObject *report(PyObject *self, PyObject *arguments) {
    value_list inputs = {0}, outputs = {0};
    const fx_report *made;
    const bool sound = PyArg_ParseTuple(arguments, "O&O&", read_values, &inputs, read_values, &outputs) &&
                       succeeded(fx_scope_report(fx_scope_after_effects(scope_of(self)), inputs.count, inputs.items,
                                                 outputs.count, outputs.items, &made));
    PyMem_Free(inputs.items);
    PyMem_Free(outputs.items);
    return sound ? report_in(self, made) : NULL;
}

static PyMethodDef methods[] = {
    {"branch", branch, METH_VARARGS, NULL},
    {"call", call_scope, METH_VARARGS, NULL},
    {"compile", compile_scope, METH_VARARGS, NULL},
    {"constant", constant, METH_O, NULL},
    {"formula", formula, METH_O, NULL},
    {"gradients", gradients, METH_VARARGS, NULL},
    {"graph_def", scope_graph_def, METH_VARARGS, NULL},
    {"loop", loop, METH_VARARGS, NULL},
    {"model", call_model, METH_VARARGS, NULL},
    {"op", call_op, METH_VARARGS, NULL},
    {"placeholder", placeholder, METH_VARARGS, NULL},
    {"print", print, METH_O, NULL},
    {"report", report, METH_VARARGS, NULL},
    {"save", save_scope, METH_VARARGS, NULL},
    {"set_shape", set_shape, METH_VARARGS, NULL},
    {"spec", spec, METH_O, NULL},
    {"variable", use_variable, METH_VARARGS, NULL},
    {0},
};

PyType_Spec scope_spec = {
    "flexor._native.Scope", sizeof(scope_object), 0, 0,
    (PyType_Slot[]){{Py_tp_new, scope_new}, {Py_tp_methods, methods}, {Py_tp_dealloc, scope_free}, {0}}};
