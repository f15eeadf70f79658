"""The thesis's estimators: band norms of an adapted wavelet, and a Gaussian SVM on them."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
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
    """Turns each signal into the band norms of its channels, from fine to coarse.

    Parameters
    ----------
    wavelet : str or sequence of float, default "db3"
        A name or lattice angles, as for `dwsc.wavelets.band_energies`. "adapted" is the lattice
        filter of six taps that puts the centres of the classes furthest apart.
    levels : int, optional
        By default the shortest axis is halved until 1 or 3 samples are left.
    form : {"decimated", "undecimated", "dual-tree"}, default "decimated"
        The transform whose band norms are taken.
    norm : str or float, default "weighted-l2"
        "weighted-l2" (the root mean square), "l2", or lp for a positive p, as 1 or "l1".
    normalise : bool, default True
        Whether each signal first gets zero mean and unit norm.
    pooled : bool, default True
        Whether all bands of a level of an image count as one.
    ndim : {1, 2}, optional
        Whether X of three axes holds signals with channels (1) or images (2).

    Attributes
    ----------
    wavelet_ : str or sequence of float
        The wavelet in use: its angles, if it was adapted.

    Examples
    --------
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

    def fit(self, X: ArrayLike | Signals, y: ArrayLike | None = None) -> Self:
        """Check the signals, and adapt the wavelet if that was asked for.

        Parameters
        ----------
        X : array_like or Signals
            Signals or images of one shape, one a record, or what `dwsc.open_signals` gives.
        y : array_like, optional
            The label of each record. Only the wavelet "adapted" needs it.
        """
        signals = as_signals(X, self.ndim)
        settings = NormSettings(**values_of(NormSettings, self))
        self.norms_ = _norms_of(signals, settings, self.pooled)
        self.wavelet_ = self.wavelet
        if _is_adapted(self.wavelet):
            self.wavelet_ = adapt_wavelet(signals, y, **values_of(NormSettings, settings)).angles
        first_chunk = signals.take(signals.chunks()[0])
        _features(self.norms_, self.wavelet_, first_chunk)  # to refuse bad input now
        self._remember(X, signals)
        return self

    def transform(self, X: ArrayLike | Signals) -> np.ndarray:
        """The norms, as (records, features).

        Parameters
        ----------
        X : array_like or Signals
            Signals like those of `fit`.
        """
        signals = self._like_training(X)
        return _features(self.norms_, self.wavelet_, signals)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the columns of `transform`, such as channel2_level3_band1.

        Parameters
        ----------
        input_features : array_like, optional
            Has no effect.
        """
        check_is_fitted(self, "shape_")
        bands = self.norms_.bands
        names = [f"level{level + 1}" for level in range(bands.levels)]
        if not bands.pooled and bands.bands > 1:
            names = [f"{name}_band{band + 1}" for name in names for band in range(bands.bands)]
        if self.channels_ > 1:
            channels = range(1, self.channels_ + 1)
            names = [f"channel{channel}_{name}" for channel in channels for name in names]
        return np.array(names, object)


class AdaptiveWaveletSVC(ClassifierMixin, SignalEstimator):
    """Adapts a lattice wavelet to the classes, then fits a Gaussian SVM to its band norms.

    This is the thesis's classifier. `WaveletHistogramClassifier` is far more accurate.

    Parameters
    ----------
    wavelet : str or sequence of float, default "adapted"
        "adapted" is found by `adapt_wavelet`. A name or lattice angles are used as they are.
    criterion : str, default "centre-distance"
        How the separation of the classes is judged, as for `criterion_landscape`.
    n_angles : int, default 2
        Free lattice angles, from 1 to 5. The filters have 2 n_angles + 2 taps.
    resolution : int, default 128
        Points of the landscape along each angle.
    search : {"auto", "landscape", "adaptive"}, default "auto"
        How the angles are searched, as for `adapt_wavelet`.
    polish : str, optional
        A method of `scipy.optimize.minimize` that goes on from the search's best point.
    levels : int, optional
        By default the shortest axis is halved until 1 or 3 samples are left.
    form : {"decimated", "undecimated", "dual-tree"}, default "decimated"
        The transform whose band norms are taken.
    norm : str or float, default "weighted-l2"
        "weighted-l2" (the root mean square), "l2", or lp for a positive p, as 1 or "l1".
    normalise : bool, default True
        Whether each signal first gets zero mean and unit norm.
    C : float, optional
        The SVM's weight of the loss. Infinity is the thesis's hard margin. By default it is chosen
        by held-out error.
    sigma : float, optional
        Width of the Gaussian kernel. By default the root of the features' summed variances.
    ndim : {1, 2}, optional
        Whether X of three axes holds signals with channels (1) or images (2).
    random_state : int or None, default 0
        Seed of the folds that choose `C`.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    wavelet_ : str or sequence of float
        The wavelet in use: its angles, if it was adapted.
    svm_ : dwsc.svm.KernelSVC
        The classifier of the band norms, which gives indices of `classes_`.

    Examples
    --------
    >>> X = np.cos(np.outer([0.5, 0.6, 2.0, 2.1], np.arange(32)))
    >>> model = AdaptiveWaveletSVC(C=np.inf).fit(X, [0, 0, 1, 1])
    >>> model.predict([np.sin(1.9 * np.arange(32))]).tolist()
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

    def fit(self, X: ArrayLike | Signals, y: ArrayLike) -> Self:
        """Adapt the wavelet and learn the classes.

        Parameters
        ----------
        X : array_like or Signals
            Signals or images of one shape, one a record, or what `dwsc.open_signals` gives.
        y : array_like
            The label of each record.
        """
        signals, self.classes_, classes = labelled(X, y, self.ndim)
        remedy = "Use the histogram method"
        check_size("The thesis's classifier", len(signals), MAX_ROWS, "signals", remedy)
        self.norms_ = _norms_of(signals, NormSettings(**values_of(NormSettings, self)))
        self.wavelet_ = self.wavelet
        if _is_adapted(self.wavelet):
            options = values_of(CriterionSettings, self)
            options |= {"search": self.search, "polish": self.polish}
            if self.C not in (None, np.inf):  # the soft radius-margin bound needs a finite one
                options["C"] = self.C
            self.wavelet_ = adapt_wavelet(signals, classes, **options).angles
        features = _features(self.norms_, self.wavelet_, signals)
        sigma = self.sigma or kernel_width(features)
        svm = KernelSVC(self.C, sigma=sigma, random_state=self.random_state)
        self.svm_ = svm.fit(features, classes)
        self._remember(X, signals)
        return self

    def decision_function(self, X: ArrayLike | Signals) -> np.ndarray:
        """Scores (records, classes). For two classes they are (records,), positive for the second.

        Parameters
        ----------
        X : array_like or Signals
            Signals like those of `fit`.
        """
        signals = self._like_training(X)
        return self.svm_.decision_function(_features(self.norms_, self.wavelet_, signals))

    @available_if(lambda self: self.calibration_ is not None)
    def predict_proba(self, X: ArrayLike | Signals) -> np.ndarray:
        """Probabilities (records, classes), if `dwsc signals train` has calibrated the model.

        Parameters
        ----------
        X : array_like or Signals
            Signals like those of `fit`.
        """
        assert self.calibration_ is not None
        return self.calibration_(self.decision_function(X))

    def predict(self, X: ArrayLike | Signals) -> np.ndarray:
        """The label of each record.

        Parameters
        ----------
        X : array_like or Signals
            Signals like those of `fit`.
        """
        signals = self._like_training(X)
        return self.classes_[self.svm_.predict(_features(self.norms_, self.wavelet_, signals))]

    def describe(self) -> dict[str, Any]:
        """The classes, the signals' layout, the wavelet and `C`, as plain data."""
        return {
            **self._described(),
            "wavelet": np.asarray(self.wavelet_).tolist(),
            "C": self.svm_.C_,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Band norms are blind to what tells the columns of a table apart.
        tags.classifier_tags.poor_score = True
        return tags


def _is_adapted(wavelet: Wavelet) -> bool:
    return isinstance(wavelet, str) and wavelet == "adapted"


def _norms_of(signals: Signals, settings: NormSettings, pooled: bool = True) -> SignalNorms:
    if signals.shape == (1,):
        raise InputError(
            f"{signals.source} has 1 feature(s), "  # scikit-learn's checks ask for these words
            "but a wavelet needs signals of at least 2 samples."
        )
    return SignalNorms.of(signals.shape, settings, pooled)


def _features(norms: SignalNorms, wavelet: Wavelet, signals: Signals) -> np.ndarray:
    chunks = run_tasks("Taking band norms", partial(norms, signals, [wavelet]), signals.chunks())
    return np.concatenate(chunks)[:, 0]
