"""The thesis's classifier: the band norms of an adapted wavelet, and a Gaussian SVM without a bias."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dwsc.base.checks import check_size
from dwsc.base.errors import InputError
from dwsc.base.options import values_of
from dwsc.engine.tasks import run_tasks
from dwsc.io.signals.collection import Signals
from dwsc.signals.inputs import SignalEstimator, as_signals, labelled
from dwsc.signals.settings import CriterionSettings, NormSettings
from dwsc.signals.thesis.adaptation import adapt_wavelet
from dwsc.signals.thesis.criteria import kernel_width
from dwsc.signals.thesis.norms import SignalNorms
from dwsc.svm.classifier import KernelSVC
from dwsc.svm.kernels import MAX_ROWS
from dwsc.wavelets.filters import Wavelet


class WaveletFeatures(TransformerMixin, SignalEstimator):
    """The band norms of each channel, from fine to coarse, as `dwsc.wavelets.band_energies` takes them.

    With `normalise`, each signal first gets zero mean and unit norm. The wavelet "adapted" is the lattice filter of
    six taps that puts the centres of the classes `y` furthest apart. Fitting sets `wavelet_`.

    >>> WaveletFeatures("haar", norm="l2").fit_transform([[1, -1, 1, -1]]).round(6)
    array([[1., 0.]])
    """

    def __init__(
        self,
        wavelet: Wavelet = "db3",
        *,
        levels: int | None = None,
        form: str = "decimated",
        norm: str | float = "weighted-l2",
        normalise: bool = True,
        pooled: bool = True,
        ndim: int | None = None,
    ) -> None:
        self.wavelet = wavelet
        self.levels = levels
        self.form = form
        self.norm = norm
        self.normalise = normalise
        self.pooled = pooled
        self.ndim = ndim

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        signals, settings = as_signals(X, self.ndim), NormSettings(**values_of(NormSettings, self))
        self.norms_ = _norms_of(signals, settings, self.pooled)
        self.wavelet_ = self.wavelet
        if _is_adapted(self.wavelet):
            self.wavelet_ = adapt_wavelet(signals, y, **values_of(NormSettings, settings)).angles
        _features(
            self.norms_, self.wavelet_, signals.take(signals.chunks()[0])
        )  # refuse bad input now
        self._remember(X, signals)
        return self

    def transform(self, X: Any) -> np.ndarray:
        signals = self._like_training(X)
        return _features(self.norms_, self.wavelet_, signals)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        check_is_fitted(self, "shape_")
        bands = self.norms_.bands
        within = (
            [""]
            if bands.pooled or bands.bands == 1
            else [f"_band{band + 1}" for band in range(bands.bands)]
        )
        channels = (
            [""]
            if self.channels_ == 1
            else [f"channel{channel + 1}_" for channel in range(self.channels_)]
        )
        names = [
            f"{channel}level{level + 1}{band}"
            for channel in channels
            for level in range(bands.levels)
            for band in within
        ]
        return np.array(names, object)


class AdaptiveWaveletSVC(ClassifierMixin, SignalEstimator):
    """Adapts a lattice wavelet to the classes by `adapt_wavelet`, then fits a `KernelSVC` to its band norms.

    A `wavelet` other than "adapted" is used as it is. `C` is the SVM's: None chooses it by held-out error, and infinity
    is the thesis's hard margin. `sigma` defaults to the root of the features' summed variances. The other parameters
    are those of `WaveletFeatures` and `adapt_wavelet`. Fitting sets `wavelet_` (the angles, if adapted) and `svm_`.

    >>> X = np.cos(np.outer([0.5, 0.6, 2.0, 2.1], np.arange(32)))
    >>> AdaptiveWaveletSVC(C=np.inf).fit(X, [0, 0, 1, 1]).predict([np.sin(1.9 * np.arange(32))]).tolist()
    [1]
    """

    def __init__(
        self,
        wavelet: Wavelet = "adapted",
        *,
        criterion: str = "centre-distance",
        n_angles: int = 2,
        resolution: int = 128,
        search: str = "auto",
        polish: str | None = None,
        levels: int | None = None,
        form: str = "decimated",
        norm: str | float = "weighted-l2",
        normalise: bool = True,
        C: float | None = None,
        sigma: float | None = None,
        ndim: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.wavelet = wavelet
        self.criterion = criterion
        self.n_angles = n_angles
        self.resolution = resolution
        self.search = search
        self.polish = polish
        self.levels = levels
        self.form = form
        self.norm = norm
        self.normalise = normalise
        self.C = C
        self.sigma = sigma
        self.ndim = ndim
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        signals, self.classes_, classes = labelled(X, y, self.ndim)
        check_size(
            "The thesis's classifier", len(signals), MAX_ROWS, "signals", "Use the histogram method"
        )
        settings = NormSettings(**values_of(NormSettings, self))
        self.norms_, self.wavelet_ = _norms_of(signals, settings), self.wavelet
        if _is_adapted(self.wavelet):
            soft = 1.0 if self.C in (None, np.inf) else self.C  # for the soft radius-margin bound
            options: dict[str, Any] = values_of(CriterionSettings, self) | {"C": soft}
            self.wavelet_ = adapt_wavelet(
                signals, classes, search=self.search, polish=self.polish, **options
            ).angles
        features = _features(self.norms_, self.wavelet_, signals)
        svm = KernelSVC(
            self.C, sigma=self.sigma or kernel_width(features), random_state=self.random_state
        )
        self.svm_ = svm.fit(features, classes)
        self._remember(X, signals)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        signals = self._like_training(X)
        return self.svm_.decision_function(_features(self.norms_, self.wavelet_, signals))

    def predict(self, X: Any) -> np.ndarray:
        signals = self._like_training(X)
        return self.classes_[self.svm_.predict(_features(self.norms_, self.wavelet_, signals))]

    def describe(self) -> dict[str, Any]:
        return {
            **self._described(),
            "wavelet": np.asarray(self.wavelet_).tolist(),
            "C": self.svm_.C_,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = (
            True  # band norms are blind to what tells the columns of a table apart
        )
        return tags


def _is_adapted(wavelet: Wavelet) -> bool:
    return isinstance(wavelet, str) and wavelet == "adapted"


def _norms_of(signals: Signals, settings: NormSettings, pooled: bool = True) -> SignalNorms:
    if signals.shape == (1,):
        raise InputError(
            f"{signals.source} has 1 feature(s), but a wavelet needs signals of at least 2 samples."
        )
    return SignalNorms.of(signals.shape, settings, pooled)


def _features(norms: SignalNorms, wavelet: Wavelet, signals: Signals) -> np.ndarray:
    return np.concatenate(
        run_tasks("Taking band norms", partial(norms, signals, [wavelet]), signals.chunks())
    )[:, 0]
