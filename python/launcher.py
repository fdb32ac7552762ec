#!python
"""Starts the flexor command, which lies in the package beside its libraries. Importing the package would be slow."""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("flexor")
assert package and package.submodule_search_locations
# An editable install has two folders.
places = [os.path.join(folder, "flexor") for folder in package.submodule_search_locations]
# Python ignores these, and the command would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(next(filter(os.path.isfile, places)), sys.argv)
