"""The classifiers of signals."""

from dwsc.models.schema.kind import Kind

_SIGNAL_INPUT = (
    "n_features_in_ feature_names_in_ channels_ shape_ rate_ ragged_ columns_ cutting_ calibration_"
)

SIGNALS = {
    "WaveletHistogramClassifier": Kind(
        "dwsc.signals:WaveletHistogramClassifier",
        "wavelets adapted levels max_features ndim random_state",
        f"{_SIGNAL_INPUT} classes_ model_ held_out_",
    ),
    "AdaptiveWaveletSVC": Kind(
        "dwsc.signals:AdaptiveWaveletSVC",
        "wavelet criterion n_angles resolution search polish levels form norm normalise C sigma "
        "ndim random_state",
        f"{_SIGNAL_INPUT} classes_ norms_ wavelet_ svm_ held_out_",
    ),
    "WaveletFeatures": Kind(
        "dwsc.signals:WaveletFeatures",
        "wavelet levels form norm normalise pooled ndim",
        f"{_SIGNAL_INPUT} norms_ wavelet_",
    ),
    "BandModel": Kind(
        "dwsc.signals.histograms.model:BandModel",
        "features used means scales weights intercepts shares contrasts penalty sharpness "
        "waveforms gaussian",
    ),
    "WaveformFeatures": Kind(
        "dwsc.signals.histograms.waveforms:WaveformFeatures",
        "lowpasses ndim centres spreads bands places means deviations contrasts",
    ),
    "GaussianTerm": Kind(
        "dwsc.signals.histograms.gaussian:GaussianTerm", "directions landmarks weights"
    ),
    "BandFeatures": Kind(
        "dwsc.signals.histograms.features:BandFeatures",
        "lowpasses ndim centres spreads bands edges floors",
    ),
    "Cutting": Kind("dwsc.io.signals.windows:Cutting", "channels units rate samples step before"),
    "SignalNorms": Kind("dwsc.signals.thesis.norms:SignalNorms", "bands normalise"),
    "BandNorms": Kind("dwsc.wavelets.energies:BandNorms", "shape levels form norm pooled"),
}
