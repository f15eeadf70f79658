"""From near the optimum of the two-class hinge subproblem onto a face, where pivoting can finish the work."""

import numpy as np
from scipy.linalg import cho_solve, lapack

from dwsc.selection.face import Face, Point
from dwsc.selection.interior import Interior

_DEPENDENT = 1e-10  # of the largest squared pivot


def onto_face(
    X: np.ndarray, margins: np.ndarray, c: float, bias_scale: float, near: Interior
) -> tuple[Face, Point]:
    """`margins` are the signed scores that put each sample on its margin. A wrong guess only costs pivots."""
    used, coef, signs = np.flatnonzero(near.coef), near.coef.copy(), np.sign(margins)
    held, factor = _independent(X[np.ix_(near.on_margin, used)], bias_scale)
    held = np.flatnonzero(near.on_margin)[held]
    shortfall = margins - X @ coef - near.intercept
    closing = (
        cho_solve((factor, False), shortfall[held], check_finite=False)
        if len(held)
        else np.zeros(0)
    )
    coef[used] += closing @ X[np.ix_(held, used)]
    shortfall = margins - X @ coef - near.intercept - bias_scale * closing.sum()
    side = np.where(shortfall * signs > 0, signs, -signs)
    duals = c * signs * (side == signs)
    shortfall[held], side[held], duals[held] = 0, 0, (signs * near.duals)[held]
    pairs = np.column_stack([np.zeros_like(held), held])
    face = Face(
        np.sign(coef)[None],
        (coef != 0).astype(np.int64),
        pairs,
        np.array([len(held)]),
        factor,
        bias_scale,
    )
    return face, Point(
        coef[None], shortfall[None], side[None], duals[None], (duals @ X)[None], duals.sum()[None]
    )


def _independent(rows: np.ndarray, bias_scale: float) -> tuple[np.ndarray, np.ndarray]:
    """As many of the `rows` as a face can hold, and the factor of their Gram matrix."""
    gram = rows @ rows.T + bias_scale
    if not len(gram):
        return np.zeros(0, np.int64), gram
    factor, order, rank, _ = lapack.dpstrf(gram, _DEPENDENT * gram.diagonal().max())
    return order[:rank] - 1, np.triu(factor[:rank, :rank]).copy()
