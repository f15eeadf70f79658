"""Kingsbury's time-domain dual trees (thesis 3.5).

A biorthogonal pair makes the first level, and quarter-shift filters make the others.
"""

import numpy as np
import pywt

from dwsc.wavelets.filters import orthogonal_stage
from dwsc.wavelets.lattice import highpass_of, lattice_filters
from dwsc.wavelets.stages import FiniteStage
from dwsc.wavelets.transforms import Tree

_Q6 = np.pad(lattice_filters(np.pi / 4 * np.array([-1.62, 0.81, 1.81]))[0], (0, 2))
#: The published taps are orthogonal to eight digits. These lie within 1.3e-7 of them, and are
#: orthogonal to rounding.
_Q14 = np.array([
    0.003253131213958, -0.003883199718128, 0.034660234311079, -0.038872687863654,
    -0.117204015749993, 0.275295479864496, 0.756145534122678, 0.568810533988455,
    0.011865973985478, -0.106711688162415, 0.023825378650400, 0.017025219690094,
    -0.005439455347053, -0.004556876612301,
])  # fmt: skip

#: PyWavelets' names of the LeGall (5, 3) and Antonini (9, 7) pairs, with a quarter-shift filter.
KINGSBURY = {"kingsbury6": ("bior2.2", _Q6), "kingsbury14": ("bior4.4", _Q14)}


def kingsbury_trees(name: str) -> tuple[Tree, Tree]:
    """Trees a and b, whose quarter-shift filters are each other's mirror images."""
    pair, quarter_shift = KINGSBURY[name]
    first = _biorthogonal_stage(pywt.Wavelet(pair))
    start = 1 - len(quarter_shift) // 2
    tree_a = Tree(first, orthogonal_stage(quarter_shift, start))
    tree_b = Tree(first.delayed(), orthogonal_stage(quarter_shift[::-1], start))
    return tree_a, tree_b


def _biorthogonal_stage(pair: pywt.Wavelet) -> FiniteStage:
    """The low-pass is centred at 0 and the high-pass at 1, both with a positive centre."""
    low = np.roll(pair.dec_lo, -1)
    high = -np.roll(pair.dec_hi, 1)
    dual = np.array([-highpass_of(high), highpass_of(low)])
    return FiniteStage(np.array([low, high]), 1 - len(low) // 2, dual)
