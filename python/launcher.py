#!python
"""Starts the flexor command, which lies in the package beside its libraries. Importing the package would be slow."""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("flexor")
assert package and package.origin
# Python ignores these, and the command would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "flexor"), sys.argv)
