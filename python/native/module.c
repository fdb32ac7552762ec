#include "native.h"

PyObject *text_object(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *imported(const char *module, const char *name) {
    PyObject *found = PyImport_ImportModule(module), *attribute = found ? PyObject_GetAttrString(found, name) : NULL;
    Py_XDECREF(found);
    return attribute;
}

bool raise_error(fx_code code, PyObject *message) {
    PyObject *errors = message ? PyImport_ImportModule("flexor._errors") : NULL;
    PyObject *error = errors ? PyObject_CallMethod(errors, "error_for", "iO", code, message) : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(errors);
    Py_XDECREF(message);
    return false;
}

bool succeeded(fx_status status) {
    if (!status)
        return true;
    if (!PyErr_Occurred()) /* A cancel function or an allocator may have raised its own. */
        raise_error(fx_status_code(status), text_object(fx_status_message(status)));
    fx_status_free(status);
    return false;
}

PyObject *new_instance(PyTypeObject *type) {
    return PyType_GenericAlloc(type, 0);
}

void free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

bool read_names(PyObject *sequence, names *result) {
    *result = (names){0};
    if (sequence == Py_None)
        return true;
    Py_ssize_t count = PyTuple_Size(sequence);
    if (count < 0)
        return false;
    if (!(result->items = PyMem_Calloc((size_t)count + 1, sizeof *result->items)))
        return PyErr_NoMemory();
    for (; result->count < (size_t)count; result->count++)
        if (!PyArg_Parse(PyTuple_GetItem(sequence, (Py_ssize_t)result->count), "s", &result->items[result->count]))
            return false;
    return true;
}

static PyObject *set_threads(PyObject *module, PyObject *argument) {
    int count;
    if (!PyArg_Parse(argument, "i", &count))
        return NULL;
    fx_set_threads(count);
    return Py_NewRef(Py_None);
}

static PyObject *find_latest_version(PyObject *module, PyObject *argument) {
    const char *path;
    char name[FX_FOLDER_NAME_SIZE];
    if (!PyArg_Parse(argument, "y", &path))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    fx_status status = fx_find_latest_version(path, name);
    PyEval_RestoreThread(thread);
    return succeeded(status) ? text_object(name) : NULL;
}

static PyMethodDef functions[] = {
    {"cast", cast_array, METH_VARARGS, NULL},
    {"document", document_op, METH_VARARGS, NULL},
    {"find_latest_version", find_latest_version, METH_O, NULL},
    {"follow_deadlines", follow_deadlines, METH_O, NULL},
    {"use_torch", use_torch, METH_VARARGS, NULL},
    {"load_checkpoint", load_checkpoint, METH_VARARGS, NULL},
    {"run", run_by_name, METH_VARARGS, NULL},
    {"save_checkpoint", save_checkpoint, METH_VARARGS, NULL},
    {"set_threads", set_threads, METH_O, NULL},
    {"objects_in", objects_in, METH_O, NULL},
    {"xla_capsules", xla_capsules, METH_O, NULL},
    {"xla_collect", xla_collect, METH_VARARGS, NULL},
    {"xla_register", xla_register, METH_VARARGS, NULL},
    {"xla_stream", xla_stream, METH_O, NULL},
    {0},
};

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && !PyModule_AddType(module, type) ? type : NULL;
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "flexor._native", NULL, -1, functions};
    PyObject *module = PyModule_Create(&definition), *ops = module ? list_ops() : NULL;
    if (!(ops && (memory_type = add_type(module, &memory_spec)) && (formula_type = add_type(module, &formula_spec)) &&
          (model_type = add_type(module, &model_spec)) && (variable_type = add_type(module, &variable_spec)) &&
          (executable_type = add_type(module, &executable_spec)) && add_type(module, &scope_spec) &&
          (report_type = add_type(module, &report_spec)) && (gpu_tensor_type = add_type(module, &gpu_tensor_spec)) &&
          !PyModule_AddFunctions(module, gpu_functions) && !PyModule_AddObjectRef(module, "ops", ops) &&
          !PyModule_AddObjectRef(module, "Value", (PyObject *)&PyCapsule_Type) &&
          !PyModule_AddStringConstant(module, "version", fx_version()) &&
          !PyModule_AddStringConstant(module, "isa", fx_isa())))
        Py_CLEAR(module);
    Py_XDECREF(ops);
    return module;
}
