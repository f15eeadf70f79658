import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from dwsc.cli import main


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
