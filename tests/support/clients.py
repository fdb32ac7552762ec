"""Building and running clients of TensorFlow's C API."""

import os
import subprocess
from pathlib import Path

import tensorflow as tf

BUILD = Path(os.environ["FLEXOR_BUILD"])
COMPILE = ["cc", "-D_GNU_SOURCE", "-isystem", tf.sysconfig.get_include()]
# What is preloaded for Python's sake would hide the client's leaks.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("LD_PRELOAD", "ASAN_OPTIONS")}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, **options)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-4000:]
    return done
