"""What the solvers that exist only for speed gain, in CPU seconds on one core.

Name parts to run only those. `commands` runs `dwsc select` with each solver and without it.
`problems` solves one convex problem from a cold start, with a library's solver too.
"""

import contextlib
import io
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from unittest.mock import patch

import numpy as np
from common import DATA, show
from scipy.optimize import linprog
from selection_shapes import table_of
from threadpoolctl import threadpool_limits

from dwsc.cli import main as command_line
from dwsc.selection import L1SVC, L2L1SVC

CUT_OFF = 3  # a command without its solver may take this many times as long
#: By solver, the name to replace and the value that switches the solver off.
SWITCHES = {
    "wide": ("dwsc.selection.hinge.wide.MAX_PAIRS", 0),
    "interior point, hinge": ("dwsc.selection.hinge.active_set.PIVOT_BUDGET", np.inf),
    "interior point, LP": ("dwsc.selection.programs.solver.SIMPLEX_BUDGET", np.inf),
}
COMMANDS = [
    ("wide", "colon.csv --method l2-l0"),
    ("wide", "arcene.csv.gz --folds 0 --method l2-l0"),
    ("interior point, hinge", "madelon.csv.gz --folds 0 --method l2-l1"),
    ("interior point, LP", "madelon.csv.gz --folds 0 --method fsv"),
]
PROBLEMS = [
    ("wide", "colon", L2L1SVC(C=100, D=0.1)),
    ("interior point, hinge", "madelon", L2L1SVC(C=400, D=0.1)),
    ("interior point, LP", "madelon", L1SVC(sparsity=0.002)),
]


def select(arguments, switch=None, limit=None):
    """The CPU seconds of this process once it has run the command. It is killed at `limit`."""
    if switch:
        patch(*switch).start()
        resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    table, *options = arguments.split()
    words = ["select", str(DATA / "tabular" / table), *options, "--workers", "1"]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
        command_line(words)
    return time.process_time()


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(function, *arguments).result()


def commands():
    rows = []
    for solver, arguments in COMMANDS:
        seconds = in_new_process(select, arguments)
        limit = int(CUT_OFF * seconds) + 1
        try:
            without = f"{in_new_process(select, arguments, SWITCHES[solver], limit):.1f}"
        except BrokenProcessPool:
            without = f"over {limit}"
        rows.append([solver, arguments, f"{seconds:.1f}", without])
    show("Commands", ["solver", "dwsc select", "with", "without"], rows)


def timed_fit(estimator, X, y):
    start = time.process_time()
    estimator.fit(X, y)
    return f"{time.process_time() - start:.3g}", estimator.coef_


def highs_interior_point(sparsity, X, y):
    """The l1-SVM's dual by HiGHS's interior-point method, with the correlations as variables."""
    n, d = X.shape
    signs = np.where(y == y.max(), 1.0, -1.0)
    l1_weight = sparsity / (1 - sparsity) * n
    equalities = np.block([[X.T * signs, -np.eye(d)], [signs, np.zeros(d)]])
    start = time.process_time()
    result = linprog(
        np.r_[-np.ones(n), np.zeros(d)],
        A_eq=equalities,
        b_eq=np.zeros(d + 1),
        bounds=[(0, 1)] * n + [(-l1_weight, l1_weight)] * d,
        method="highs-ipm",
    )
    return f"{time.process_time() - start:.3g}", -result.eqlin.marginals[None, :d]


def problems():
    rows = []
    for solver, name, estimator in PROBLEMS:
        X, y = table_of(name)
        estimator.fit(X, y)  # loads the kernels
        runs = [timed_fit(estimator, X, y)]
        with patch(*SWITCHES[solver]):
            estimator.fit(X[::50], y[::50])
            runs.append(timed_fit(estimator, X, y))
        runs.append(timed_fit(estimator.set_params(solver="cvxpy"), X, y))
        if isinstance(estimator, L1SVC):
            runs.append(highs_interior_point(estimator.sparsity, X, y))
        seconds, weights = zip(*runs, strict=True)
        for other in weights[1:]:
            np.testing.assert_allclose(other, weights[0], atol=1e-3)
        rows.append([solver, name, *seconds, ""][:6])
    show("Problems", ["solver", "table", "with", "without", "Clarabel", "HiGHS's IPM"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in (commands, problems):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part()
