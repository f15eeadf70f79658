import numpy as np
import pytest

from dwsc import Engine


@pytest.fixture(autouse=True)
def one_thread():
    with Engine(workers=1):
        yield


@pytest.fixture(scope="session")
def tones():
    """Noisy tones of random phase, whose frequency (cycles a sample) is their class."""

    def make(count=30, length=96, frequencies=(0.04, 0.18), seed=0):
        rng, y = np.random.default_rng(seed), np.arange(count) % len(frequencies)
        phases = np.outer(np.array(frequencies)[y], np.arange(length)) + rng.random((count, 1))
        return np.sin(2 * np.pi * phases) + rng.normal(0, 0.3, phases.shape), y

    return make
