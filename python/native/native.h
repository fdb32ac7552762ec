/* The extension module flexor._native. A function that returns NULL or false has set a Python exception. */
#pragma once

#include <Python.h>
#include <string.h>

#include <flexor/flexor.h>

/* ---- module.c ---- */

/* Raises the flexor.Error that goes with a code, consuming the message. Returns false. */
bool raise_error(fx_code code, PyObject *message);

/* True for FX_OK. Otherwise raises, and frees the status. */
bool succeeded(fx_status status);

/* A name or message from the library, which need not be UTF-8. */
PyObject *text_object(const char *text);

/* A new instance of one of the module's types, and the end of its tp_dealloc. */
PyObject *new_instance(PyTypeObject *type);
void free_instance(PyObject *self);

/* The texts of a tuple of str, which must outlive them. None gives a NULL `items`. Free that with PyMem_Free. */
typedef struct {
    size_t count;
    const char **items;
} names;

bool read_names(PyObject *sequence, names *result);

/* ---- tensor.c ---- */

extern PyType_Spec memory_spec;
extern PyTypeObject *memory_type;

/* A tensor over a Python object's memory. Start from {0}. */
typedef struct {
    fx_tensor *tensor;
    Py_buffer view;
    PyObject *owner;
    fx_string *strings;
} borrowed_tensor;

/* Borrows an array that has this dtype as it is. Anything else goes through flexor._arrays.convert first. */
bool borrow_tensor(PyObject *value, fx_dtype dtype, PyObject *name, borrowed_tensor *borrowed);
void return_tensor(borrowed_tensor *borrowed);

/* Consumes the tensor. */
PyObject *array_from_tensor(fx_tensor *tensor);

PyObject *cast_array(PyObject *module, PyObject *arguments);

/* ---- formula.c ---- */

extern PyType_Spec formula_spec;
extern PyTypeObject *formula_type;

/* An int or a Formula, which keeps its owner alive. */
PyObject *size_object(const fx_formula *formula, PyObject *owner);

/* (name, dtype, shape) */
PyObject *spec_object(const fx_spec *spec, PyObject *owner);

/* ---- report.c ---- */

typedef struct {
    size_t count;
    fx_what_if *items;
} what_ifs;

/* From a tuple of (name, tuple of str), which must outlive them. Free them whether or not it succeeds. */
bool read_what_ifs(PyObject *shapes, what_ifs *result);
void free_what_ifs(what_ifs *list);

/* A list of (op, node, text, condition), and a spec. */
PyObject *list_findings(fx_signature *signature, PyObject *kind, PyObject *owner);
PyObject *find_tensor(fx_signature *signature, PyObject *name, PyObject *owner);

/* ---- model.c ---- */

extern PyType_Spec model_spec;
