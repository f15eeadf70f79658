"""Task keys, fingerprints, and the warnings of tasks."""

import logging
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from functools import partial
from operator import call

import numpy as np
import pytest

import dwsc
from dwsc.base.fingerprints import ADDED, fingerprint
from dwsc.engine.evidence import Evidence
from dwsc.engine.journal import resuming
from dwsc.engine.tasks import run_tasks
from dwsc.engine.warnings import collecting_warnings
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Layout


def adder(amount, lock=None):
    return lambda number: number + amount if lock is None else number - amount


class Multiplier:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, number):
        return number * self.factor


@dataclass
class Power:
    operand: int

    def __call__(self, number):
        return number**self.operand


class Shift(Power):
    def __call__(self, number):
        return number << self.operand


def test_functions_that_differ_never_share_a_result(tmp_path):
    functions = [
        *(adder(1), adder(2), adder(1, threading.Lock()), adder(2, threading.Lock())),
        *(lambda x: x * 10, lambda x: x * 11, lambda x, by=12: x * by, lambda x, by=13: x * by),
        *(Multiplier(5), Multiplier(6), Multiplier(7).__call__, Multiplier(8).__call__),
        *(Power(4), Shift(4), partial(call, Power(5)), partial(call, Shift(5))),
        *(partial(np.maximum, 4), partial(np.minimum, 4), {3: 30}.get, {3: 31}.get),
    ]
    with resuming(tmp_path / "model", Evidence("any")):
        results = [run_tasks("Step", function, [3]) for function in functions]
    assert results == [[function(3)] for function in functions]


def test_equal_closures_have_one_fingerprint():
    assert fingerprint(adder(1)) == fingerprint(adder(1))


def test_fingerprints_are_those_of_the_first_release():
    layout = Layout(Grid((2, 3, 4), np.eye(4)), np.dtype("u1"), {1: "liver"})
    digest = fingerprint(layout, np.arange(3, dtype="<i2"), b"x", 1.5, None)
    assert digest == "294d06810b50055aee983cf15f480239"


def test_an_added_field_counts_only_when_it_is_set():
    @dataclass
    class Later(Power):
        scale: float = field(default=1.0, metadata=ADDED)
        names: list = field(default_factory=list, metadata=ADDED)

    assert fingerprint(Later(2)) == fingerprint(Power(2))
    assert len(set(map(fingerprint, [Later(2), Later(2, scale=[1]), Later(2, names=[1])]))) == 3


@pytest.mark.parametrize("on_cluster", [False, True])
def test_the_warnings_of_tasks_reach_their_caller(request, on_cluster):
    address = request.getfixturevalue("cluster").address if on_cluster else None
    warn = partial(logging.getLogger("dwsc.example").warning, "Slice %d is odd.")
    with dwsc.Engine(scheduler=address), collecting_warnings() as warnings:
        run_tasks("Warning", warn, [1, 2])
    assert sorted(warnings) == ["Slice 1 is odd.", "Slice 2 is odd."]


def test_python_still_prints_warnings_where_logging_is_not_set_up():
    code = "import logging, dwsc.engine.warnings; logging.getLogger('dwsc.io').warning('odd')"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True).stderr.strip() == b"odd"
    )


def test_workflows_overlap_on_a_cluster(cluster):
    both_running = threading.Barrier(2, timeout=30)

    def workflow(numbers):
        both_running.wait()
        return run_tasks("Taking sizes", abs, numbers)

    with dwsc.Engine(scheduler=cluster.address) as engine:
        assert engine.overlap(workflow, [[-1, 2], [-3]]) == [[1, 2], [3]]


def test_a_stream_holds_few_results_at_once():
    started = []

    def start(number):
        started.append(number)
        return number

    with dwsc.Engine(workers=1) as engine:
        stream = engine.stream("Counting", start, range(50))
        assert next(stream) == 0 and len(started) < 10
        assert list(stream) == list(range(1, 50))
