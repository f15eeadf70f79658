import json
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner
from processes import Cluster

import dwsc
from dwsc.cli import main
from dwsc.objects.rules import Rule
from dwsc.segmentation.phantom import make_phantom

PHANTOM_SHAPE = (47, 70, 93)


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if "DWSC_TEST_DATA" not in os.environ:
        pytest.skip("DWSC_TEST_DATA is unset")
    return Path(os.environ["DWSC_TEST_DATA"])


class Outcome(NamedTuple):
    status: int
    result: dict
    log: str


@pytest.fixture(scope="session")
def run():
    """Run a command with --json, and insist on its exit status."""

    def invoke(*arguments, status=0):
        done = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
        assert done.exit_code == status, done.stderr
        return Outcome(done.exit_code, json.loads(done.stdout), done.stderr)

    return invoke


@pytest.fixture(scope="session")
def segmenter():
    """A model of the phantom that has a gate and cleans up every class."""
    model = dwsc.Segmenter(preset="quick").fit([make_phantom(0, PHANTOM_SHAPE)])
    model.model_ = replace(model.model_, rules=tuple(Rule(value, 60) for value in (1, 2, 3)))
    return model


@pytest.fixture(scope="session")
def model_file(segmenter, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "phantom.dwsc"
    dwsc.save_model(segmenter, path)
    return path


@pytest.fixture(scope="session")
def phantom():
    """A scan that `segmenter` has not seen, and its labels, as DataArrays in memory."""
    return tuple(dwsc.open_volume(volume).compute() for volume in make_phantom(1, PHANTOM_SHAPE))


@pytest.fixture(scope="session")
def scan_store(phantom, tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "scan.zarr"
    dwsc.write_volume(phantom[0], path)
    return path


@pytest.fixture(scope="session")
def expected(segmenter, phantom):
    return segmenter.predict(phantom[0]).values


@pytest.fixture(scope="module")
def cluster():
    with Cluster(workers=2) as running:
        yield running
