"""Runs a graph that needs the libraries that are linked into libtensorflow.so.2, on a copy of that file alone."""

import shutil

import numpy as np
import tensorflow as tf

from support import models

# Python's ctypes is the client, so that it runs on any glibc that Python does.
CLIENT = """
import sys
from ctypes import CDLL, RTLD_GLOBAL, Structure, byref, c_char_p, c_double, c_int, c_size_t, c_void_p

for other in sys.argv[3:]:
    CDLL(other, RTLD_GLOBAL)
library = CDLL(sys.argv[1])

def call(name, *arguments, result=c_void_p):
    function = getattr(library, "TF_" + name)
    function.restype = result
    value = function(*arguments)
    return c_void_p(value) if result is c_void_p else value

def checked(name, *arguments):
    value = call(name, *arguments, status)
    if call("GetCode", status, result=c_int):
        sys.exit(call("Message", status, result=c_char_p).decode())
    return value

class Output(Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]

status, graph, data, tensor = call("NewStatus"), call("NewGraph"), open(sys.argv[2], "rb").read(), c_void_p()
buffer = call("NewBufferFromString", data, c_size_t(len(data)))
checked("GraphImportGraphDef", graph, buffer, call("NewImportGraphDefOptions"))
session = checked("NewSession", graph, call("NewSessionOptions"))
output = Output(call("GraphOperationByName", graph, b"sums"), 0)
checked("SessionRun", session, None, None, None, 0, byref(output), byref(tensor), 1, None, 0, None)
count = call("TensorElementCount", tensor).value
print(*(c_double * count).from_address(call("TensorData", tensor).value))
"""


def write_graph(folder):
    """Returns its path, and TensorFlow's result."""
    pixels = np.arange(8 * 8 * 3, dtype=np.uint8).reshape(8, 8, 3)
    with tf.Graph().as_default() as graph:
        parts = [
            tf.io.decode_png(tf.io.encode_png(pixels)),
            tf.io.decode_jpeg(tf.io.encode_jpeg(pixels)),
            tf.strings.length(tf.strings.regex_replace("é, b!", r"(\pL)\W", r"\1\1")),
            tf.strings.to_hash_bucket_fast(tf.strings.upper("é", "utf-8"), 1000),
            tf.abs(tf.signal.rfft(tf.range(12.0))),
            tf.sin(tf.range(20.0)) + tf.cast(tf.math.erf(tf.range(20, dtype=tf.float64) / 9), tf.float32),
            tf.random.uniform([3], 1, 2, tf.int32),  # with no seed, it asks the system for one
        ]
        sums = tf.stack([tf.reduce_sum(tf.cast(part, tf.float64)) for part in parts], name="sums")
        with tf.compat.v1.Session() as session:
            return models.write(folder / "graph.pb", graph.as_graph_def()), session.run(sums)


def check(shell, python, library, folder, loaded_first=""):
    graph, expected = write_graph(folder)
    copy = shutil.copy(library, folder / "libtensorflow-0123abcd.so.2.5.0")
    (folder / "client.py").write_text(CLIENT)
    sums = shell(f"{python} {folder}/client.py {copy} {graph} {loaded_first}").split()
    np.testing.assert_allclose(np.array(sums, float), expected, rtol=1e-5)
