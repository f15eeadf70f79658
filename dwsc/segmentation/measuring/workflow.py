"""`dwsc.measure`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dwsc.base.locations import locate
from dwsc.engine.blockwise.planning import BlockShape
from dwsc.engine.destinations import check_paths
from dwsc.engine.receipts import Receipt
from dwsc.io.volumes.channels import Channels
from dwsc.io.volumes.collections import with_companions
from dwsc.io.volumes.opening import Source, VoxelSize
from dwsc.segmentation.measuring.cases import Opener, list_cases
from dwsc.segmentation.measuring.cohorts import Measuring
from dwsc.segmentation.measuring.outputs import Destinations
from dwsc.segmentation.measuring.settings import MeasureSettings
from dwsc.segmentation.measuring.table import check_table_path

if TYPE_CHECKING:
    from os import PathLike

    from pandas import DataFrame


def measure(
    labels: "Source | Sequence[Source] | Mapping[str, Source]",
    image: "Source | Mapping[str, Source] | None" = None,
    *,
    mask: "Source | Mapping[str, Source] | None" = None,
    output: "str | PathLike[str] | None" = None,
    objects: "str | PathLike[str] | None" = None,
    meshes: "str | PathLike[str] | None" = None,
    format: str | None = None,
    overwrite: bool = False,
    stack: bool = True,
    voxel_size: VoxelSize = None,
    series: str | None = None,
    channels: Channels = None,
    block_shape: BlockShape = None,
    **settings: Any,
) -> "DataFrame":
    """The size and shape of each class or object in some labels, and what an image shows there.

    Parameters
    ----------
    labels : path, array, folder, or a list or dict of them
        The labels of one scan or of several. The keys of a dict name the scans.
    image : path, array, folder, or a list or dict of them, optional
        The scans, whose grey values are measured too, on their own grids. For several scans, a
        folder or dict is matched by name, and a list of as many by place.
    mask : path, array, folder, or a list or dict of them, optional
        Measure only where it is not 0. Shares are then of the mask. It is matched as `image` is.
    output : path, optional
        A `.csv` or `.parquet` file to write the table to as well. An interrupted run then resumes.
    objects : path, optional
        A volume to write each object's number to. For several scans it is a folder.
    meshes : path, optional
        A folder to write the surface of each class or object to, as an STL file.
    format : str, optional
        The ending of the files in a folder of `objects`. The default is "nii.gz".
    overwrite : bool, default False
        Replace an output that comes from something else.
    stack : bool, default True
        Take a folder of 2-D images as the slices of one volume, unless it holds a batch's results.
    voxel_size, series, channels
        As for `open_volume`. The channels are those of the image.
    block_shape : int or (z, y, x), optional
        The voxels of one task. The result is the same for any.
    **settings
        The other options of `dwsc measure`: `by` ("class" or "object"), `profile` ("z", "y" or
        "x"), `classes`, `background`, `connectivity` ("face", "edge" or "corner"), `instances`,
        `split`, `split_neck`, `split_size`, `texture`, `alias` and `overlaps`.

    Returns
    -------
    DataFrame
        A row for each scan and class, or for each object. A column's name ends in its unit, and
        the guide to measuring defines each. Of several scans, one that cannot be measured is
        logged, and has its reason in `attrs["failures"]`.

    Examples
    --------
    >>> import numpy as np
    >>> labels = np.zeros((8, 8, 8), "uint8")
    >>> labels[1:3, 1:3, 1:3] = labels[4:7, 4:7, 4:7] = 1
    >>> table = measure(labels, by="object", voxel_size="2um")
    >>> table[["object", "voxels", "volume_um3", "centre_x_um"]].round(3)
       object  voxels  volume_um3  centre_x_um
    0       1       8        64.0          3.0
    1       2      27       216.0         10.0
    """
    table, objects_path, meshes_path = (
        None if path is None else locate(path).absolute() for path in (output, objects, meshes)
    )
    if table:
        check_table_path(table)
    opener = Opener(MeasureSettings(**settings), voxel_size, series, channels)
    ours = list(filter(None, [table, objects_path]))
    cohort = list_cases(labels, image, mask, stack, ours)
    destinations = Destinations(objects_path, format, meshes_path, overwrite, cohort.is_batch)
    measuring = Measuring(cohort, opener, destinations, block_shape)
    check_paths(with_companions(measuring.reads), filter(None, [table, *measuring.writes]))

    receipt = Receipt(table, measuring.identity, overwrite) if table else None
    if table and receipt:
        receipt.claim([table])
    with measuring.measured(table, receipt.evidence if receipt else None) as measurements:
        if table and receipt and not receipt.is_current:
            with receipt.writing([table], is_final=not measuring.failures):
                measurements.write(table)
        frame = measurements.frame()
    if measuring.failures:
        frame.attrs["failures"] = measuring.failures
    return frame
