"""Reading model format 1, by rewriting its data as format 2.

The two differ in segmenters alone. Format 1 had one channel and cubic filters, and knew filters by
number. What those numbers meant is fixed here, whatever the filters of today.
"""

from typing import Any

import numpy as np

from dwsc.base.fingerprints import fingerprint
from dwsc.models.encoding import decode, encode

_GOLDEN = (1 + 5**0.5) / 2
_DIRECTIONS = np.array(
    [
        *[(0, 1, _GOLDEN), (0, -1, _GOLDEN)],
        *[(_GOLDEN, 0, 1), (_GOLDEN, 0, -1)],
        *[(1, _GOLDEN, 0), (-1, _GOLDEN, 0)],
        *[(0, _GOLDEN, 1 / _GOLDEN), (0, -_GOLDEN, 1 / _GOLDEN)],
        *[(1 / _GOLDEN, 0, _GOLDEN), (1 / _GOLDEN, 0, -_GOLDEN)],
        *[(_GOLDEN, 1 / _GOLDEN, 0), (-_GOLDEN, 1 / _GOLDEN, 0)],
        *[(1, 1, 1), (1, 1, -1), (1, -1, 1), (1, -1, -1)],
    ]
)
_WAVELET_BANDS = [
    (wavelet, passes)
    for wavelet in ("haar", "db2", "db3", "sym4")
    for passes in ("LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH")
]
_GATE = {"level": 2, "min_odds": 0.97 / 0.03}
_HELD_OUT_ON = {"slices": "the labelled slices alone", "scribbles": "the strokes alone"}
#: Format 1 did not record the noise of its scans. This is the least of any clinical CT, in HU.
_CT_NOISE = 8.0


def load_format_1(data: dict[str, Any], arrays: list[np.ndarray]) -> Any:
    """The model in the `data` of a file of format 1."""
    if data["kind"] != "Segmenter":
        return decode(data, arrays)
    settings, old = data["parameters"], data["fitted"]["model_"]
    report = decode(data["fitted"]["report_"], arrays)
    covers = _HELD_OUT_ON.get(settings["label_mode"]) if report["held_out_by"] else None
    fitted = {
        "model_": _voxel_model(old["parameters"], settings, arrays),
        "report_": encode(report | {"held_out_on": covers, "recipe": None}, arrays),
    }
    segmenter = decode(data | {"fitted": fitted}, arrays)
    # With its old identity, the results that it has written are still known as its own.
    vars(segmenter.model)["identity"] = fingerprint(_as_fingerprinted(old, arrays))
    return segmenter


def _object(kind: str, **parameters: Any) -> dict[str, Any]:
    return {"kind": kind, "parameters": parameters}


def _voxel_model(old: dict, settings: dict, arrays: list[np.ndarray]) -> dict[str, Any]:
    scorer = _scorer(old["network"], arrays)
    if old["gate"]:
        gate = _object("Gate", network=_scorer(old["gate"], arrays), **_GATE)
        scorer = _object("Cascade", gate=gate, fine=scorer)
    scans_spacing = old["spacing"] if settings["spacing"] is None else None
    return _object(
        "VoxelModel",
        **{name: old[name] for name in ("values", "names", "spacing", "rules", "colours")},
        channels={"tuple": ["0"]},
        grey_scales={"tuple": [_grey_scale(**old["intensities"]["parameters"])]},
        scorer=scorer,
        training_grid=_object("TrainingGrid", spacing=scans_spacing),
    )


def _grey_scale(low: float, high: float, normalised: bool) -> dict[str, Any]:
    if normalised:
        return _object("GreyScale", mapping="range", low=low, high=high)
    is_body = -4000 < low < -50 and 0 < high < 2500
    noise = {"tuple": [_CT_NOISE if is_body else 0.0, 0.0]}
    return _object(
        "GreyScale", mapping="as stored", low=low, high=high, noise=noise, soft_tissue=is_body
    )


def _scorer(old: dict, arrays: list[np.ndarray]) -> dict[str, Any]:
    parts = dict(old["parameters"])
    filters = [_filter(*row) for row in decode(parts.pop("channels"), arrays).tolist()]
    scales = _object("Scales", first_levels={"tuple": [0, 0, 0]})
    bank = _object("FilterBank", filters={"tuple": filters}, scales=scales)
    features = _object("Histograms", bank=bank, edges=parts.pop("edges"))
    if "selected" in parts:
        parts["used"] = parts.pop("selected")
    return _object(old["kind"], features=features, **parts)


def _filter(
    level: int, window: int, number: int, dz: int, dy: int, dx: int, relative: int
) -> dict[str, Any]:
    common = {"level": level, "window": window, "orientation": number}
    if number not in range(-1, len(_DIRECTIONS) + len(_WAVELET_BANDS)):
        raise ValueError("a filter is outside the known range")
    if number == -1:
        offset = {"tuple": [dz, dy, dx]}
        return _object("GreyValue", **common, offset=offset, relative=bool(relative))
    if number < len(_DIRECTIONS):
        direction = _DIRECTIONS[number] / np.linalg.norm(_DIRECTIONS[number])
        return _object("SecondDerivative", **common, direction={"tuple": direction.tolist()})
    from dwsc.wavelets.filters import finite_taps  # PyWavelets is slow to import

    wavelet, passes = _WAVELET_BANDS[number - len(_DIRECTIONS)]
    low_and_high = (finite_taps(wavelet) / np.sqrt(2)).astype(np.float32).tolist()
    taps = {"tuple": [{"tuple": low_and_high["LH".index(letter)]} for letter in passes]}
    return _object("WaveletBand", **common, wavelet=wavelet, passes=passes, taps=taps)


def _as_fingerprinted(data: Any, arrays: list[np.ndarray]) -> Any:
    """Format 1 knew an object by the list of its parameters."""
    match data:
        case {"kind": "NonlinearScorer", "parameters": parts}:
            names = "channels", "edges", "selected", "mean", "factor", "columns", "present"
            fit = decode(parts["estimator"], arrays).fitted()
            return [*(decode(parts[name], arrays) for name in names), fit, parts["temperature"]]
        case {"parameters": parts}:
            return [_as_fingerprinted(part, arrays) for part in parts.values()]
        case {"tuple": items}:
            return [_as_fingerprinted(item, arrays) for item in items]
    return decode(data, arrays)
