"""Models as JSON and plain arrays. Loading can build the classes in KINDS and nothing else."""

import dataclasses
from importlib import import_module
from typing import Any

import numpy as np

#: The name of each kind in a file, and the module that defines it.
KINDS = {
    "Segmenter": "dwsc.segmentation.segmenter",
    "VoxelModel": "dwsc.segmentation.model",
    "Intensities": "dwsc.segmentation.intensities",
    "Rule": "dwsc.objects.rules",
    "NonlinearScorer": "dwsc.segmentation.nonlinear",
    "TableClassifier": "dwsc.validation",
    "Scaling": "dwsc.validation.search",
    "Network": "dwsc.voxels.networks.network",
    "AdaptiveWaveletSVC": "dwsc.signals",
    "WaveletFeatures": "dwsc.signals",
    "WaveletHistogramClassifier": "dwsc.signals",
    "BandModel": "dwsc.signals.histograms.model",
    "BandFeatures": "dwsc.signals.histograms.features",
    "SignalNorms": "dwsc.signals.thesis.norms",
    "BandNorms": "dwsc.wavelets.energies",
    "EnclosingBall": "dwsc.svm",
    "KernelSVC": "dwsc.svm",
    "AlignmentSelector": "dwsc.selection",
    "BasisPursuitClassifier": "dwsc.selection",
    "FSV": "dwsc.selection",
    "L1SVC": "dwsc.selection",
    "QuadraticFSV": "dwsc.selection",
    "RankingSelector": "dwsc.selection",
    "RLP": "dwsc.selection",
    "L2L0SVC": "dwsc.selection",
    "L2L1SVC": "dwsc.selection",
}


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """`value` as JSON data. Its arrays are appended to `arrays`, and stand in the data by number."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": encode(value.tolist(), arrays)}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, list | tuple):
        items = [encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {
            "items": [[encode(key, arrays), encode(item, arrays)] for key, item in value.items()]
        }
    kind = type(value).__name__
    if kind not in KINDS:
        raise TypeError(f"A model file cannot hold a {kind}.")
    if dataclasses.is_dataclass(value):
        parameters = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    else:
        parameters = value.get_params(deep=False)
    fitted = {name: item for name, item in vars(value).items() if _is_fitted(name)}
    return {
        "kind": kind,
        "parameters": {name: encode(item, arrays) for name, item in parameters.items()},
        "fitted": {name: encode(item, arrays) for name, item in fitted.items()},
    }


def decode(data: Any, arrays: list[np.ndarray]) -> Any:
    match data:
        case list():
            return [decode(item, arrays) for item in data]
        case {"array": number}:
            return arrays[number]
        case {"objects": items}:
            return np.array(decode(items, arrays), object)
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"items": items}:
            return dict(decode(items, arrays))
        case {"kind": kind, "parameters": parameters, "fitted": fitted}:
            if kind not in KINDS or not all(map(_is_fitted, fitted)):
                raise ValueError(f"it holds an unknown kind of model, {kind!r}")
            build = getattr(import_module(KINDS[kind]), kind)
            model = build(**{name: decode(item, arrays) for name, item in parameters.items()})
            vars(model).update({name: decode(item, arrays) for name, item in fitted.items()})
            return model
    return data


def _is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
