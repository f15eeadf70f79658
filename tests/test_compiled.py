"""The cache of kernels, and what compiling says. Each test needs processes of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dwsc

KERNEL = "from dwsc.base.compiled import kernel\n"
MODULES = {
    "factors": "FACTOR = 2\n",
    "inner": KERNEL + "from dwsc.factors import FACTOR\n@kernel\ndef scale(x): return FACTOR * x\n",
    "outer": KERNEL + "from dwsc import (\n  inner,\n)\n@kernel\ndef f(x): return inner.scale(x)\n",
    "apart": KERNEL + "@kernel\ndef g(x): return x + 1\n",
    "copying": KERNEL
    + "from dwsc.base.lanes import load, store\n"
    + "@kernel\ndef copy(values, source, target): store(values, target, load(values, source))\n",
}


class Install:
    """A copy of dwsc's base with a few small kernels, and a cache of its own."""

    def __init__(self, folder):
        self.folder = folder
        home = Path(dwsc.__file__).parent
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(home / "base", folder / "dwsc/base", ignore=ignored)
        for name, source in {"__init__": "", **MODULES}.items():
            self.write(name, source)

    def write(self, name, source):
        (self.folder / f"dwsc/{name}.py").write_text(source)

    def start(self, code, **variables):
        inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
        return subprocess.Popen(
            [sys.executable, "-B", "-c", f"import logging; logging.basicConfig(level=20)\n{code}"],
            cwd=self.folder,
            env=inherited | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, code, **variables):
        return output_of(self.start(code, **variables))


def output_of(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0, output
    return output


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_only_a_first_run_says_that_it_compiles(install):
    first, second = (install.run("from dwsc.outer import f; f(1)") for _ in range(2))
    assert (first.count("Compiling"), second.count("Compiling")) == (1, 0)


def test_the_code_of_other_libraries_compiles_unannounced(install):
    code = """
import dwsc.apart
from numba.experimental import jitclass
@jitclass([])
class Empty:
    def __init__(self): pass
Empty()
"""
    assert "Compiling" not in install.run(code)


def test_a_changed_file_recompiles_the_kernels_that_depend_on_it_and_no_others(install):
    code = """
from dwsc.apart import g
from dwsc.outer import f
print(f(10), g(10), len(f.stats.cache_hits), len(g.stats.cache_hits))
"""
    assert install.run(code).endswith("20 11 0 0\n")
    install.write("factors", "FACTOR = 3\n")
    assert install.run(code).endswith("30 11 0 1\n")


def test_processes_that_fill_one_cache_do_not_mix_their_signatures_up(install):
    # Renaming files slowly makes both read the index before either has written it.
    code = """
import os, pathlib, time
from dwsc.apart import g
rename = os.replace
os.replace = lambda *paths: (time.sleep(1), rename(*paths))
pathlib.Path("ready {0}").touch()
while len(list(pathlib.Path().glob("ready *"))) < 2:
    time.sleep(0.01)
g({0})
"""
    for process in [install.start(code.format(value)) for value in (1, 1.5)]:
        output_of(process)
    code = "from dwsc.apart import g; print(g(1), g(1.5), len(g.stats.cache_hits))"
    assert install.run(code) == "2 2.5 2\n"


def test_kernels_run_where_no_folder_is_writable(install):
    blocked = install.folder / "dwsc/__pycache__"
    blocked.touch()  # permissions would not stop the superuser
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocked))
    output = install.run("from dwsc.outer import f; print(f(10))", **homes)
    assert output.endswith("20\n")
    assert "Set NUMBA_CACHE_DIR" in output


def test_bounds_checks_cover_lanes_and_have_a_cache_of_their_own(install):
    code = """
import numpy
from dwsc.copying import copy
values = numpy.zeros(64, "f4")[16:48]
for source, target in [(0, 16), (16, 0), (17, 0), (0, 17), (-1, 0), (0, -1)]:
    try:
        copy(values, source, target)
        print("+", end="")
    except IndexError:
        print("-", end="")
"""
    assert install.run(code).endswith("++++++")
    assert install.run(code, NUMBA_BOUNDSCHECK="1").endswith("++----")
    assert install.run(code) == "++++++"
