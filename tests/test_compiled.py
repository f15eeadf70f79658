"""What compiling says, and that it leaves other libraries' numba code alone. Each needs a process of its own."""

import os
import subprocess
import sys

START = "import logging, numpy; logging.basicConfig(level='INFO'); from dwsc.estimators.linear_algebra import dot\n"


def log_of(code, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", START + code], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_only_a_first_run_says_that_it_compiles(tmp_path):
    first, second = (log_of("dot(numpy.ones(2), numpy.ones(2))", tmp_path) for _ in range(2))
    assert (first.count("Compiling"), second.count("Compiling")) == (1, 0)


def test_a_jitclass_compiles_unannounced(tmp_path):
    code = "from numba.experimental import jitclass\n@jitclass([])\nclass Empty:\n def __init__(self): pass\nEmpty()"
    assert "Compiling" not in log_of(code, tmp_path)
