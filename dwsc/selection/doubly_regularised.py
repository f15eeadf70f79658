"""The doubly regularised classifiers as scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils.metaestimators import available_if

from dwsc.estimators.base import Point, runs
from dwsc.selection import dca
from dwsc.selection.base import Selector
from dwsc.selection.grid import DEFAULT_TOL, THESIS_C, THESIS_D, fit_row
from dwsc.selection.linear import LinearFit


class DoublyRegularisedSVC(Selector):
    """What `L2L1SVC` and `L2L0SVC` share."""

    _fit_type = LinearFit
    _candidates: ClassVar = {"C": THESIS_C[::-1], "D": THESIS_D}

    def __init__(
        self,
        C: float | None = None,
        D: float | None = None,
        *,
        loss: str = "hinge",
        groups: ArrayLike | None = None,
        tol: float = DEFAULT_TOL,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.D = D
        self.loss = loss
        self.groups = groups
        self.tol = tol
        self.solver = solver
        self.random_state = random_state

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n, n_classes) probabilities. Only the logistic loss gives them."""
        return softmax(self._class_scores(X), axis=1)

    def _penalty_options(self) -> dict[str, Any]:
        raise NotImplementedError

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[LinearFit]:
        options: dict[str, Any] = {
            "loss": self.loss,
            "groups": self.groups,
            "tol": self.tol,
            "solver": self.solver,
        }
        fits = []
        for C, Ds in runs(points, "C", "D"):
            fits += fit_row(X, y, C, Ds, **options, **self._penalty_options())
        return fits


class L2L1SVC(DoublyRegularisedSVC):
    """Minimises  (C / n) loss + |W|^2 / 2 + D sum_j v_j,  where v_j = max_k |W_kj| spans the classes.

    - `C`, `D`: a number is used as given. `None` takes the value with the least held-out error, from
      ln C in 0..10 and ln D in -5..5, and `random_state` seeds the splits.
    - `loss`: "hinge", each class against the rest, or multinomial "logistic", where the first class scores 0.
      The hinge loss slows down steeply with the number of classes and rows, and refuses what would take too long.
    - `groups`: a label for each feature. The features of a group share one v. Needs the hinge loss or cvxpy.
    - `tol`: the relative duality gap that counts as solved. `solver`: "tuned" or "cvxpy".

    Fitting sets `coef_` (one row for two classes, else one a class), `intercept_`, `classes_`, `C_`, `D_`,
    `n_iter_` (convex problems solved), `gap_` and `converged_`.

    >>> X = [[-1.0, 0.1], [-2.0, -0.1], [1.0, 0.1], [2.0, -0.1]]
    >>> L2L1SVC(C=10, D=1).fit(X, ["a", "a", "b", "b"]).get_support().tolist()
    [True, False]
    """

    def _penalty_options(self) -> dict[str, Any]:
        return {"penalty": "l1"}


class L2L0SVC(DoublyRegularisedSVC):
    """Minimises  (C / n) loss + |W|^2 / 2 + D sum_j (1 - exp(-5 v_j)),  where v_j = max_k |W_kj|.

    The last term is a smooth count of the features in use. It is not convex, so the result is the local
    minimum that DCA reaches from v = `start` ("ones", or the sparser "zeros") in at most `max_steps` convex
    problems. The other parameters and the fitted attributes are those of `L2L1SVC`.

    >>> X = [[-1.0, 0.1], [-2.0, -0.1], [1.0, 0.1], [2.0, -0.1]]
    >>> L2L0SVC(C=10, D=1).fit(X, ["a", "a", "b", "b"]).predict([[3.0, 0.0]]).tolist()
    ['b']
    """

    def __init__(
        self,
        C: float | None = None,
        D: float | None = None,
        *,
        loss: str = "hinge",
        groups: ArrayLike | None = None,
        start: str = "ones",
        max_steps: int = dca.MAX_STEPS,
        tol: float = DEFAULT_TOL,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            C, D, loss=loss, groups=groups, tol=tol, solver=solver, random_state=random_state
        )
        self.start = start
        self.max_steps = max_steps

    def _penalty_options(self) -> dict[str, Any]:
        return {"penalty": "l0", "start": self.start, "max_steps": self.max_steps}
