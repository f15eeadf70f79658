"""The parts of a segmenter."""

from dwsc.models.schema.kind import Kind

_FILTER = "channel level window orientation"

SEGMENTERS = {
    "Segmenter": Kind(
        "dwsc:Segmenter",
        "bank levels bins window seed alias overlaps label_mode classes spacing method preset "
        "normalise instances symmetry smoothing context",
        "model_ report_",
    ),
    "VoxelModel": Kind(
        "dwsc.segmentation.model:VoxelModel",
        "values names channels grey_scales spacing scorer rules colours training_grid familiar",
    ),
    "Familiar": Kind("dwsc.segmentation.familiarity:Familiar", "channels looks usual"),
    "GreyScale": Kind(
        "dwsc.segmentation.grey_scales:GreyScale",
        "mapping low high noise soft_tissue histogram usual_range",
    ),
    "TrainingGrid": Kind("dwsc.segmentation.compatibility:TrainingGrid", "spacing shape"),
    "Rule": Kind("dwsc.objects.rules:Rule", "value min_size largest becomes"),
    "Cascade": Kind("dwsc.voxels.cascade:Cascade", "gate fine weight temperature"),
    "ContextGate": Kind("dwsc.voxels.context.gate:ContextGate", "network min_odds"),
    "ContextNetwork": Kind(
        "dwsc.voxels.context.network:ContextNetwork", "inputs stem trunk n_classes scales"
    ),
    "Inputs": Kind("dwsc.voxels.context.network:Inputs", "channels centres spreads"),
    "Layer": Kind("dwsc.voxels.context.layers:Layer", "weights bias steps slope"),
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
