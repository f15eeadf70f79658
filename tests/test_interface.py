"""What Python users see: every public name, its type and its documentation."""

import inspect
import subprocess
import sys

import pytest
from numpydoc.docscrape import NumpyDocString

import dwsc


def public_members(package):
    for name in package.__all__:
        member = getattr(package, name)
        if inspect.ismodule(member):
            yield from public_members(member)
        else:
            yield f"{package.__name__}.{name}", member


PUBLIC = dict(public_members(dwsc))
PACKAGES = sorted({name.rpartition(".")[0] for name in PUBLIC})


def parameters_of(member):
    if inspect.isclass(member) and issubclass(member, Exception):
        return set()
    return set(inspect.signature(member).parameters)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_describes_exactly_the_parameters(name):
    sections = NumpyDocString(inspect.cleandoc(PUBLIC[name].__doc__))
    entries = sections["Parameters"] + sections["Other Parameters"]
    described = {word.strip("\\* ") for entry in entries for word in entry.name.split(",")}
    assert sections["Summary"]
    assert described == parameters_of(PUBLIC[name])
    assert all(entry.desc for entry in entries)


@pytest.mark.parametrize("package", PACKAGES)
def test_dir_shows_the_public_names(package):
    module = sys.modules[package]
    assert set(module.__all__) <= set(dir(module))


def test_importing_dwsc_loads_no_heavy_library():
    code = "import sys, dwsc; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"dask", "numba", "numpy", "sklearn"} & set(loaded)
