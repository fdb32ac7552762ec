#!python
"""Starts the flexor command, which lies in the package beside its libraries. Importing the package would be slow."""

import os
import signal
import sys

# Python ignores these, and the command would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
for folder in sys.path:
    command = os.path.join(folder, "flexor", "flexor")
    if os.path.isfile(command):
        os.execv(command, sys.argv)
sys.exit("flexor: the package that holds the command is not on Python's path")
