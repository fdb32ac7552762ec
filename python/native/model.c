/* A loaded model with one signature chosen. */
#include "native.h"

typedef struct {
    PyObject base;
    fx_model *model;
    PyObject *owner; /* of the model, if this is another of its traces */
    fx_signature *signature;
    PyObject *input_names, *output_names; /* tuples */
    PyObject *input_indices;              /* a dict, by name */
} model_object;

PyTypeObject *model_type;

fx_signature *signature_of(PyObject *self) {
    return ((model_object *)self)->signature;
}

typedef const fx_spec *(*spec_at)(const fx_signature *signature, size_t index);

static PyObject *list_specs(model_object *self, spec_at at, bool names_only) {
    Py_ssize_t count = 0;
    while (at(self->signature, (size_t)count))
        count++;
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++) {
        const fx_spec *spec = at(self->signature, (size_t)i);
        PyObject *item = names_only ? text_object(fx_spec_name(spec)) : spec_object(spec, &self->base);
        if (!item || PyTuple_SetItem(tuple, i, item))
            Py_CLEAR(tuple);
    }
    return tuple;
}

static bool name_ends(model_object *self) {
    return (self->input_names = list_specs(self, fx_signature_input, true)) &&
           (self->output_names = list_specs(self, fx_signature_output, true)) && (self->input_indices = PyDict_New());
}

typedef struct {
    model_object *self;
    const char *path, *signature;
    fx_options *options;
    names tags, inputs, outputs;
    what_ifs shapes;
    int prepares;
} opening;

static fx_status open_model(void *context) {
    const opening *asked = context;
    model_object *self = asked->self;
    PyThreadState *thread = PyEval_SaveThread();
    fx_status status =
        asked->tags.items ? fx_options_set_tags(asked->options, asked->tags.count, asked->tags.items) : FX_OK;
    if (!status)
        status = fx_model_load(asked->path, asked->options, &self->model);
    if (!status)
        status = fx_model_select(self->model, asked->signature, asked->inputs.count, asked->inputs.items,
                                 asked->outputs.count, asked->outputs.items, &self->signature);
    if (!status && asked->shapes.count)
        status = fx_signature_suppose(self->signature, asked->shapes.count, asked->shapes.items, &self->signature);
    if (!status && asked->prepares)
        status = fx_signature_prepare(self->signature);
    PyEval_RestoreThread(thread);
    return status;
}

/* Model(path, signature, tags, inputs, outputs, shapes, memory_limit, time_limit, cancel[, device[, prepares[,
 * weights]]]). The caller keeps `cancel` alive. */
static PyObject *model_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyObject *tags, *inputs, *outputs, *shapes, *cancel;
    Py_ssize_t memory_limit;
    double time_limit;
    const char *device = "cpu", *weights = "float32";
    opening asked = {.prepares = true};
    bool sound = PyArg_ParseTuple(arguments, "yzOOOOndO|sps", &asked.path, &asked.signature, &tags, &inputs, &outputs,
                                  &shapes, &memory_limit, &time_limit, &cancel, &device, &asked.prepares, &weights) &&
                 read_names(tags, &asked.tags) && read_names(inputs, &asked.inputs) &&
                 read_names(outputs, &asked.outputs) && read_what_ifs(shapes, &asked.shapes) &&
                 (asked.options = new_options(cancel, device)) &&
                 succeeded(fx_options_set_weights(asked.options, weights));
    model_object *self = asked.self = sound ? (model_object *)new_instance(type) : NULL;
    if (self) {
        fx_options_set_memory_limit(asked.options, (size_t)memory_limit);
        fx_options_set_time_limit(asked.options, time_limit);
        if (!succeeds_in_time(open_model, &asked) || !name_ends(self))
            Py_CLEAR(self);
    }
    PyMem_Free((void *)asked.tags.items);
    PyMem_Free((void *)asked.inputs.items);
    PyMem_Free((void *)asked.outputs.items);
    free_what_ifs(&asked.shapes);
    fx_options_free(asked.options);
    return (PyObject *)self;
}

static fx_status select_trace(void *context) {
    const opening *asked = context;
    PyThreadState *thread = PyEval_SaveThread();
    fx_status status = fx_model_select(asked->self->model, asked->signature, 0, NULL, asked->outputs.count,
                                       asked->outputs.items, &asked->self->signature);
    PyEval_RestoreThread(thread);
    return status;
}

/* open_trace(name, outputs) */
static PyObject *model_open_trace(PyObject *owner, PyObject *arguments) {
    PyObject *outputs;
    opening asked = {0};
    const bool sound =
        PyArg_ParseTuple(arguments, "yO", &asked.signature, &outputs) && read_names(outputs, &asked.outputs);
    model_object *self = asked.self = sound ? (model_object *)new_instance(Py_TYPE(owner)) : NULL;
    if (self) {
        self->owner = Py_NewRef(owner);
        self->model = ((model_object *)owner)->model;
        if (!succeeds_in_time(select_trace, &asked) || !name_ends(self))
            Py_CLEAR(self);
    }
    PyMem_Free((void *)asked.outputs.items);
    return (PyObject *)self;
}

static PyObject *model_trace(PyObject *self, PyObject *unused) {
    return trace_name(signature_of(self));
}

static void model_free(PyObject *object) {
    model_object *self = (model_object *)object;
    if (!self->owner)
        fx_model_free(self->model);
    Py_XDECREF(self->owner);
    Py_XDECREF(self->input_names);
    Py_XDECREF(self->output_names);
    Py_XDECREF(self->input_indices);
    free_instance(object);
}

static PyObject *model_inputs(PyObject *self, PyObject *unused) {
    return list_specs((model_object *)self, fx_signature_input, false);
}

static PyObject *model_inputs_with_defaults(PyObject *object, PyObject *unused) {
    const model_object *self = (model_object *)object;
    PyObject *list = PyList_New(0);
    for (Py_ssize_t i = 0; list && i < PyTuple_Size(self->input_names); i++)
        if (fx_signature_default(self->signature, (size_t)i) &&
            PyList_Append(list, PyTuple_GetItem(self->input_names, i)))
            Py_CLEAR(list);
    return list;
}

static PyObject *model_outputs(PyObject *self, PyObject *unused) {
    return list_specs((model_object *)self, fx_signature_output, false);
}

static PyObject *model_report(PyObject *self, PyObject *unused) {
    const fx_report *report;
    return succeeded(fx_signature_report(signature_of(self), &report)) ? report_in(self, report) : NULL;
}

/* For a model that has not been run. */
static PyObject *model_suppose(PyObject *object, PyObject *given) {
    model_object *self = (model_object *)object;
    what_ifs shapes = {0};
    const bool sound = read_what_ifs(given, &shapes) &&
                       succeeded(fx_signature_suppose(self->signature, shapes.count, shapes.items, &self->signature));
    free_what_ifs(&shapes);
    return sound ? Py_NewRef(Py_None) : NULL;
}

/* The library is asked once for each name. */
static bool find_input(const model_object *self, PyObject *name, size_t *index) {
    PyObject *known = PyDict_GetItem(self->input_indices, name);
    const char *text;
    if (known) {
        *index = PyLong_AsSize_t(known);
        return true;
    }
    if (!PyArg_Parse(name, "s;the name of an input must be a str", &text) ||
        !succeeded(fx_signature_find_input(self->signature, text, index)))
        return false;
    known = PyLong_FromSize_t(*index);
    bool kept = known && !PyDict_SetItem(self->input_indices, name, known);
    Py_XDECREF(known);
    return kept;
}

static PyObject *model_find_input(PyObject *self, PyObject *name) {
    size_t index;
    return find_input((model_object *)self, name, &index) ? PyLong_FromSize_t(index) : NULL;
}

static bool borrow_inputs(const model_object *self, PyObject *given, borrowed_tensor *borrowed, fx_tensor **inputs) {
    PyObject *name, *value;
    size_t index;
    for (Py_ssize_t at = 0; PyDict_Next(given, &at, &name, &value);) {
        if (!find_input(self, name, &index))
            return false;
        if (inputs[index])
            return raise_error(FX_INVALID_ARGUMENT, PyUnicode_FromFormat("the input '%U' is given twice", name));
        if (!borrow_tensor(value, fx_spec_dtype(fx_signature_input(self->signature, index)), name, &borrowed[index]))
            return false;
        inputs[index] = borrowed[index].tensor;
    }
    return true;
}

/* Consumes the tensors. */
static PyObject *name_outputs(const model_object *self, fx_tensor **outputs) {
    PyObject *results = PyDict_New();
    for (Py_ssize_t i = 0; i < PyTuple_Size(self->output_names); i++) {
        if (!results) {
            fx_tensor_free(outputs[i]);
            continue;
        }
        PyObject *array = array_from_tensor(outputs[i]);
        if (!array || PyDict_SetItem(results, PyTuple_GetItem(self->output_names, i), array))
            Py_CLEAR(results);
        Py_XDECREF(array);
    }
    return results;
}

typedef struct {
    fx_signature *signature;
    fx_tensor **inputs, **outputs;
} running;

static fx_status run_signature(void *context) {
    const running *asked = context;
    const bool deterministic = fx_cuda_use_deterministic(true);
    fx_cuda_use_deterministic(deterministic || sums_are_deterministic());
    PyThreadState *thread = PyEval_SaveThread();
    fx_status status = fx_signature_run(asked->signature, asked->inputs, asked->outputs);
    fx_cuda_use_deterministic(deterministic);
    PyEval_RestoreThread(thread);
    return status;
}

/* run(a dict that nothing else changes) */
static PyObject *model_run(PyObject *object, PyObject *given) {
    const model_object *self = (model_object *)object;
    size_t input_count = (size_t)PyTuple_Size(self->input_names),
           output_count = (size_t)PyTuple_Size(self->output_names);
    borrowed_tensor *borrowed =
        PyMem_Calloc(1, input_count * sizeof *borrowed + (input_count + output_count) * sizeof(fx_tensor *));
    if (!borrowed)
        return PyErr_NoMemory();
    fx_tensor **inputs = (fx_tensor **)(borrowed + input_count), **outputs = inputs + input_count;
    PyObject *results = NULL;
    if (borrow_inputs(self, given, borrowed, inputs) &&
        succeeds_in_time(run_signature, &(running){self->signature, inputs, outputs}))
        results = name_outputs(self, outputs);
    for (size_t i = 0; i < input_count; i++)
        return_tensor(&borrowed[i]);
    PyMem_Free(borrowed);
    return results;
}

static PyObject *model_variables(PyObject *self, PyObject *unused) {
    return list_variables(self, ((model_object *)self)->model, fx_model_variable);
}

static PyObject *model_changed_variables(PyObject *self, PyObject *unused) {
    return list_variables(self, ((model_object *)self)->model, fx_model_changed_variable);
}

static PyObject *model_find_variable(PyObject *self, PyObject *name) {
    const char *text;
    fx_variable *variable;
    return PyArg_Parse(name, "s", &text) &&
                   succeeded(fx_model_find_variable(((model_object *)self)->model, text, &variable))
               ? model_variable(self, variable)
               : NULL;
}

static PyMethodDef methods[] = {
    {"changed_variables", model_changed_variables, METH_NOARGS, NULL},
    {"choose", choose_trace, METH_O, NULL},
    {"find_input", model_find_input, METH_O, NULL},
    {"find_variable", model_find_variable, METH_O, NULL},
    {"inputs", model_inputs, METH_NOARGS, NULL},
    {"inputs_with_defaults", model_inputs_with_defaults, METH_NOARGS, NULL},
    {"open_trace", model_open_trace, METH_VARARGS, NULL},
    {"outputs", model_outputs, METH_NOARGS, NULL},
    {"report", model_report, METH_NOARGS, NULL},
    {"run", model_run, METH_O, NULL},
    {"suppose", model_suppose, METH_O, NULL},
    {"trace", model_trace, METH_NOARGS, NULL},
    {"variables", model_variables, METH_NOARGS, NULL},
    {0},
};

PyType_Spec model_spec = {
    "flexor._native.Model", sizeof(model_object), 0, 0,
    (PyType_Slot[]){{Py_tp_new, model_new}, {Py_tp_methods, methods}, {Py_tp_dealloc, model_free}, {0}}};
