"""Model format 2: every kind of thing that a model file may hold, and the names of its parts.

The names here are the format. The classes may move and their attributes may be renamed, as long as
this table says where each stored name goes. A part that a file lacks keeps its default, so a part
may be added if its default is right for older files. Any other change needs a new format number,
and a step in `migrations`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Kind:
    """The class at `home` ("module:name"), with the stored names of its parts as lists of words.

    The `parameters` go to its constructor, and the `fitted` ones become attributes. `renamed` has
    the present name of any whose stored name is an older one.
    """

    home: str
    parameters: str
    fitted: str = ""
    renamed: Mapping[str, str] = field(default_factory=dict)

    def attributes(self, stored_names: str) -> dict[str, str]:
        """The attribute that holds each of these stored parts."""
        return {name: self.renamed.get(name, name) for name in stored_names.split()}


_FILTER = "channel level window orientation"

_SEGMENTERS = {
    "Segmenter": Kind(
        "dwsc:Segmenter",
        "bank levels bins window seed alias overlaps label_mode classes spacing method preset "
        "normalise instances symmetry smoothing",
        "model_ report_",
    ),
    "VoxelModel": Kind(
        "dwsc.segmentation.model:VoxelModel",
        "values names channels grey_scales spacing scorer rules colours training_grid",
    ),
    "GreyScale": Kind(
        "dwsc.segmentation.grey_scales:GreyScale",
        "mapping low high noise soft_tissue histogram usual_range",
    ),
    "TrainingGrid": Kind("dwsc.segmentation.compatibility:TrainingGrid", "spacing shape"),
    "Rule": Kind("dwsc.objects.rules:Rule", "value min_size largest becomes"),
    "Cascade": Kind("dwsc.voxels.networks.gate:Cascade", "gate fine"),
    "Gate": Kind("dwsc.voxels.networks.gate:Gate", "network level min_odds"),
    "Network": Kind("dwsc.voxels.networks.network:Network", "features weights bias head head_bias"),
    "NonlinearScorer": Kind(
        "dwsc.voxels.nonlinear:NonlinearScorer",
        "features used mean factor columns estimator present temperature",
    ),
    "Smoothed": Kind("dwsc.voxels.smoothing:Smoothed", "inner passes temperature"),
    "Histograms": Kind("dwsc.voxels.features.histograms:Histograms", "bank edges"),
    "FilterBank": Kind("dwsc.voxels.features.bank:FilterBank", "filters scales"),
    "Scales": Kind("dwsc.voxels.features.scales:Scales", "first_levels"),
    "GreyValue": Kind("dwsc.voxels.features.filters:GreyValue", f"{_FILTER} offset relative"),
    "SecondDerivative": Kind(
        "dwsc.voxels.features.filters:SecondDerivative", f"{_FILTER} direction"
    ),
    "WaveletBand": Kind(
        "dwsc.voxels.features.filters:WaveletBand", f"{_FILTER} wavelet passes taps"
    ),
}

_SOLVED = "n_features_in_ feature_names_in_ n_iter_ gap_ converged_"
_LINEAR = f"{_SOLVED} classes_ coef_ intercept_"
_KERNEL = (
    f"{_SOLVED} classes_ C_ kernel_ kernel_weights_ support_vectors_ dual_coef_ intercept_ margin_"
)
_KERNEL_PARAMETERS = "C kernel sigma rho solver"

_TABLES = {
    "TableClassifier": Kind(
        "dwsc.validation:TableClassifier",
        "method folds C D sparsity loss kernel degree n_features tuning standardise seed keep",
        "estimator_ scaling_ parameters_ classes_ features_ selected_ validation_ held_out_by_ "
        "columns_ used_ left_out_",
    ),
    "Scaling": Kind("dwsc.validation.search:Scaling", "mean factor"),
    "KernelSVC": Kind("dwsc.svm:KernelSVC", f"{_KERNEL_PARAMETERS} bias random_state", _KERNEL),
    "EnclosingBall": Kind(
        "dwsc.svm:EnclosingBall",
        _KERNEL_PARAMETERS,
        f"{_SOLVED} kernel_weights_ support_vectors_ dual_coef_ squared_centre_ offset_ radius_",
    ),
    "AlignmentSelector": Kind(
        "dwsc.selection:AlignmentSelector",
        f"sparsity {_KERNEL_PARAMETERS} random_state",
        f"{_KERNEL} sparsity_",
    ),
    "RankingSelector": Kind(
        "dwsc.selection:RankingSelector",
        f"n_features {_KERNEL_PARAMETERS} random_state",
        f"{_KERNEL} n_features_",
    ),
    "BasisPursuitClassifier": Kind(
        "dwsc.selection:BasisPursuitClassifier",
        "sparsity degree margin precision solver",
        f"{_LINEAR} sparsity_ terms_ dual_coef_",
    ),
    "RLP": Kind("dwsc.selection:RLP", "loss solver", _LINEAR),
    "L1SVC": Kind(
        "dwsc.selection:L1SVC", "sparsity loss groups solver random_state", f"{_LINEAR} sparsity_"
    ),
    "FSV": Kind(
        "dwsc.selection:FSV",
        "sparsity loss groups start max_steps solver random_state",
        f"{_LINEAR} sparsity_",
    ),
    "QuadraticFSV": Kind(
        "dwsc.selection:QuadraticFSV",
        "sparsity loss start max_steps solver random_state",
        f"{_LINEAR} sparsity_ terms_",
    ),
    "L2L0SVC": Kind(
        "dwsc.selection:L2L0SVC",
        "C D loss groups start max_steps tol solver random_state",
        f"{_LINEAR} C_ D_",
    ),
    "L2L1SVC": Kind(
        "dwsc.selection:L2L1SVC", "C D loss groups tol solver random_state", f"{_LINEAR} C_ D_"
    ),
}

_SIGNAL_INPUT = "n_features_in_ feature_names_in_ channels_ shape_ rate_ ragged_ columns_"

_SIGNALS = {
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
        "features used means scales weights intercepts shares contrasts penalty sharpness",
    ),
    "BandFeatures": Kind(
        "dwsc.signals.histograms.features:BandFeatures",
        "lowpasses ndim centres spreads bands edges floors",
    ),
    "SignalNorms": Kind("dwsc.signals.thesis.norms:SignalNorms", "bands normalise"),
    "BandNorms": Kind("dwsc.wavelets.energies:BandNorms", "shape levels form norm pooled"),
}

#: By their names in a file. Loading builds these classes and no others.
KINDS = _SEGMENTERS | _TABLES | _SIGNALS
