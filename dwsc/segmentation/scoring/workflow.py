"""`dwsc.score`, for two volumes or two folders."""

from collections.abc import Sequence
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.locations import is_location, locate
from dwsc.base.options import check_options
from dwsc.io.labels.names import Classes
from dwsc.io.volumes.collections import is_plain_folder
from dwsc.io.volumes.opening import Source, VoxelSize, as_volume, open_labels
from dwsc.segmentation.scoring.folders import pair_folders, score_folders
from dwsc.segmentation.scoring.pairs import Scoring, score_pair


def score(
    prediction: Source,
    truth: Source,
    classes: Classes = None,
    tolerance: float | str | None = None,
    *,
    alias: Sequence[str] = (),
    overlaps: str = "refuse",
    voxel_size: VoxelSize = None,
    series: str | None = None,
    only_predicted: bool = False,
    stack: bool = False,
) -> dict[str, Any]:
    """Each class's Dice, 95% Hausdorff distance, surface Dice and size, against the truth.

    Parameters
    ----------
    prediction, truth : path or array
        Two label volumes, on any grids of one patient space. Or two folders of label volumes or of
        2-D images, which are matched by file name and scored one by one.
    classes : str or list, optional
        The values or names to score. By default, those that the prediction names or holds. If it
        names none, all that either volume holds.
    tolerance : float or str, optional
        The distance within which surfaces agree: in mm, or as text such as "10um". It counts voxels
        if there is no spacing. The default is 2 mm for voxels of 0.2 to 10 mm, and else 2 voxels.
    alias : list of str
        Other names of a class, each as "parotid_left=Parotid_L,LtParotid".
    overlaps : {"refuse", "first", "last"}
        Which structure wins where two overlap, in the order of `classes` or else of the file.
    voxel_size : float, three floats or str, optional
        The spacing (z, y, x) of files that store none: in mm, or as text such as "5um".
    series : str, optional
        The series of a DICOM study, by description, number or UID.
    only_predicted : bool
        Leave out a folder's truths that have no prediction. Otherwise their classes are missed.
    stack : bool
        Take a folder of 2-D images as the slices of one volume.

    Returns
    -------
    dict
        `classes` has a record for each scored class, with its `name`, `value`, `dice`,
        `hausdorff95`, `surface_dice`, `predicted_volume`, `true_volume` (ml), `predicted_voxels`
        and `true_voxels`. Volumes are None without a spacing. They are also None for a 2-D image,
        which has `predicted_area` and `true_area` (square mm) instead. `mean_dice`,
        `mean_hausdorff95` and `mean_surface_dice` are over these records. Distances and `tolerance`
        are in `distance_unit`, "mm" or "voxel". `not_scored` gives the reason for each other class,
        and `notes` says what else bears on the figures. For folders, `classes` has the means over
        the scans, `by_scan` each scan's result, and `unpredicted` the truths without a prediction.

    Notes
    -----
    A surface is the voxels that share a face with another label or with the outside, and distances
    run between voxel centres. The Hausdorff distance is the larger of the two directions' 95th
    percentiles. A class that only one volume holds has Dice 0 and no distance, and counts with the
    scan's diagonal in the mean distance.

    Examples
    --------
    >>> import numpy as np
    >>> truth = np.zeros((8, 8, 8), "uint8")
    >>> truth[2:6, 2:6, 2:6] = 1
    >>> [cube] = score(np.roll(truth, 1, axis=2), truth, voxel_size=0.5)["classes"]
    >>> cube["dice"], cube["hausdorff95"], cube["true_voxels"]
    (0.75, 0.5, 64)
    """
    settings = Scoring(classes=classes, tolerance=tolerance, alias=alias, overlaps=overlaps)
    check_options(settings)
    are_folders = [_is_folder(prediction), _is_folder(truth)]
    if stack and not any(are_folders):
        raise InputError("`stack` applies to a folder of 2-D images. Leave it out.")
    by_name = all(are_folders) and not stack
    if by_name and (pairing := pair_folders(locate(prediction), locate(truth))):
        return score_folders(pairing, settings, voxel_size, series, only_predicted)
    if only_predicted:
        raise InputError("`only_predicted` chooses among the scans of two folders. Leave it out.")
    predicted = as_volume(prediction, voxel_size, series)
    true = open_labels(truth, predicted, voxel_size)
    return score_pair(predicted, true, settings, expected={}).describe()


def _is_folder(source: Source) -> bool:
    return is_location(source) and is_plain_folder(locate(source))
