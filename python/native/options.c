/* Options whose calls stop for Ctrl-C, and for a caller's own function. */
#include "native.h"

#include <sys/syscall.h>
#include <unistd.h>

/* An exception is left set on the calling thread, where it takes the place of the call's failure. */
static bool is_cancelled(void *function) {
    if (!function && syscall(SYS_gettid) != getpid()) /* Only the main thread handles signals. */
        return false;
    PyGILState_STATE state = PyGILState_Ensure();
    bool cancelled = PyErr_CheckSignals();
    if (!cancelled && function) {
        PyObject *answer = PyObject_CallNoArgs(function);
        cancelled = !answer || PyObject_IsTrue(answer);
        Py_XDECREF(answer);
    }
    PyGILState_Release(state);
    return cancelled;
}

fx_options *new_options(PyObject *cancel) {
    fx_options *options;
    if (!succeeded(fx_options_new(&options)))
        return NULL;
    fx_options_set_cancel(options, is_cancelled, cancel == Py_None ? NULL : cancel);
    return options;
}
