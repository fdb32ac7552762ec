/* What is compiled from a scope. */
#include "native.h"

typedef struct {
    PyObject base;
    fx_executable *executable;
    PyObject *names; /* a tuple, of the inputs */
    fx_dtype *dtypes;
    size_t output_count;
} executable_object;

PyTypeObject *executable_type;

static bool describe_inputs(executable_object *self, value_list inputs) {
    if (!(self->dtypes = PyMem_Calloc(inputs.count + 1, sizeof *self->dtypes)))
        return PyErr_NoMemory();
    bool sound = (self->names = PyTuple_New((Py_ssize_t)inputs.count));
    for (size_t i = 0; sound && i < inputs.count; i++) {
        const fx_spec *spec = fx_output_spec(inputs.items[i]);
        PyObject *name = spec ? text_object(fx_spec_name(spec)) : PyErr_NoMemory();
        if ((sound = name && !PyTuple_SetItem(self->names, (Py_ssize_t)i, name)))
            self->dtypes[i] = fx_spec_dtype(spec);
    }
    return sound;
}

typedef struct {
    fx_scope *scope;
    value_list inputs, outputs;
    fx_options *options;
    fx_executable **result;
} compiling;

static fx_status compile(void *context) {
    const compiling *asked = context;
    return fx_scope_compile(asked->scope, asked->inputs.count, asked->inputs.items, asked->outputs.count,
                            asked->outputs.items, asked->options, asked->result);
}

/* Scope.compile(inputs, outputs, whether every side effect runs) */
PyObject *compile_scope(PyObject *owner, PyObject *arguments) {
    value_list inputs = {0}, outputs = {0};
    int effects;
    executable_object *self =
        PyArg_ParseTuple(arguments, "O&O&p", read_values, &inputs, read_values, &outputs, &effects)
            ? (executable_object *)new_instance(executable_type)
            : NULL;
    if (self) {
        fx_scope *scope = effects ? fx_scope_after_effects(scope_of(owner)) : scope_of(owner);
        self->output_count = outputs.count;
        fx_options *options = new_options(Py_None);
        if (!options || !succeeds_in_time(compile, &(compiling){scope, inputs, outputs, options, &self->executable}) ||
            !describe_inputs(self, inputs))
            Py_CLEAR(self);
        fx_options_free(options);
    }
    PyMem_Free(inputs.items);
    PyMem_Free(outputs.items);
    return (PyObject *)self;
}

PyObject *array_list(size_t count, fx_tensor **tensors) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    size_t done = 0;
    for (; list && done < count; done++) {
        PyObject *array = tensors[done] ? array_from_tensor(tensors[done]) : Py_NewRef(Py_None);
        if (!array || PyList_SetItem(list, (Py_ssize_t)done, array))
            Py_CLEAR(list);
    }
    while (done < count)
        fx_tensor_free(tensors[done++]);
    return list;
}

typedef struct {
    fx_executable *executable;
    fx_tensor **inputs, **outputs;
} running;

static fx_status run_executable(void *context) {
    const running *asked = context;
    PyThreadState *thread = PyEval_SaveThread();
    fx_status status = fx_executable_run(asked->executable, asked->inputs, asked->outputs);
    PyEval_RestoreThread(thread);
    return status;
}

/* run(a tuple with a value for each input) */
static PyObject *run(PyObject *object, PyObject *given) {
    const executable_object *self = (executable_object *)object;
    Py_ssize_t count = PyTuple_Size(self->names), done = 0;
    borrowed_tensor *borrowed =
        PyMem_Calloc((size_t)count + self->output_count + 1, sizeof *borrowed + sizeof(fx_tensor *));
    if (!borrowed)
        return PyErr_NoMemory();
    fx_tensor **tensors = (fx_tensor **)(borrowed + count);
    PyObject *value, *results = NULL;
    for (; done < count && (value = PyTuple_GetItem(given, done)) &&
           borrow_tensor(value, self->dtypes[done], PyTuple_GetItem(self->names, done), &borrowed[done]);
         done++)
        tensors[done] = borrowed[done].tensor;
    if (done == count && succeeds_in_time(run_executable, &(running){self->executable, tensors, tensors + count}))
        results = array_list(self->output_count, tensors + count);
    while (count--)
        return_tensor(&borrowed[count]);
    PyMem_Free(borrowed);
    return results;
}

static void executable_free(PyObject *object) {
    executable_object *self = (executable_object *)object;
    fx_executable_free(self->executable);
    Py_XDECREF(self->names);
    PyMem_Free(self->dtypes);
    free_instance(object);
}

static PyMethodDef methods[] = {{"run", run, METH_O, NULL}, {0}};

PyType_Spec executable_spec = {"flexor._native.Executable", sizeof(executable_object), 0,
                               Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               (PyType_Slot[]){{Py_tp_methods, methods}, {Py_tp_dealloc, executable_free}, {0}}};
