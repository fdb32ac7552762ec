import sys

import pytest
import tensorflow as tf

from support import one_file
from support.command import BUILD
from support.installed import needs_of

LIBRARY = BUILD / "compat" / "libtensorflow.so.2"


def test_the_replacement_for_libtensorflow_needs_only_the_runtimes():
    assert needs_of(LIBRARY) == []


def test_it_works_when_it_is_copied_alone(shell, tmp_path):
    one_file.check(shell, sys.executable, LIBRARY, tmp_path)


@pytest.mark.slow
def test_it_works_after_tensorflows_re2_is_loaded(shell, tmp_path):
    one_file.check(shell, sys.executable, LIBRARY, tmp_path, f"{tf.sysconfig.get_lib()}/libtensorflow_framework.so.2")
