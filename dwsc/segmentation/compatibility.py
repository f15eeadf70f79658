"""Whether a scan has the channels, the voxel size and the shape that a model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.volumes.channels import choose_channels
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.grey_scales import refuse_or_warn
from dwsc.segmentation.working import WorkingView, plane_axis_of, standard_spacing

PLANE_NAMES = ("axial", "coronal", "sagittal")
#: Scans of one kind differ by less in voxel size, and a slip of the decimal point by more.
_MAX_SIZE_RATIO = 5
_USUAL_SHAPE = (96, 96, 96)
#: A thinner scan, in working voxels, hides too much of the surroundings that a model relies on.
_MIN_THICKNESS = 6


def with_channels(scan: Volume, names: Sequence[str], owner: str = "the model") -> Volume:
    """`scan` with its channels in the order of `names`, which must be the same channels.

    Channels that only have a number are matched by their place.
    """
    found = scan.layout.channels
    if len(found) != len(names):
        choice = "Choose among them with `channels`"
        joining = "Join files of one channel each as first.nii.gz+second.nii.gz"
        raise InputError(
            f"{scan.name} has {_counted(found)}, but {owner} has {_counted(names)}. "
            f"{choice if len(found) > len(names) else joining}."
        )
    if any(name.isdecimal() for name in (*found, *names)):
        return scan
    keys = [name.casefold() for name in found]
    wanted = [name.casefold() for name in names]
    if keys == wanted:
        return scan
    if sorted(keys) != sorted(wanted) or len(set(keys)) < len(keys):
        raise InputError(
            f"{scan.name} has the channels {listed(found)}, but {owner} has {listed(names)}. "
            "Give a scan with the same channels, or name them alike."
        )
    return choose_channels(scan, [keys.index(name) for name in wanted])


def _counted(channels: Sequence[str]) -> str:
    return "one channel" if len(channels) == 1 else f"{len(channels)} channels ({listed(channels)})"


@dataclass(frozen=True)
class TrainingGrid:
    """The training scans' median `spacing` in mm, and their least `shape` in working voxels.

    Either is None where it is not known.
    """

    spacing: tuple[float, ...] | None = None
    shape: Shape | None = None

    def check(self, view: WorkingView, any_intensity: bool) -> None:
        """Refuse a scan whose grid would make the labels wrong, or else warn of it."""
        if fact := self.wrong_size(view):
            refuse_or_warn(fact, "Check the voxel size in its header, and its unit", any_intensity)
        elif fact := _wrong_plane(view):
            refuse_or_warn(fact, "Train on images in its plane", any_intensity)
        elif fact := self._too_thin(view):
            remedy = "Give the whole scan and pick slices with `roi`, or train on 2-D images"
            refuse_or_warn(fact, remedy, any_intensity)

    def wrong_size(self, view: WorkingView) -> str | None:
        """What shows that the scan's voxel size is mistaken, if anything does.

        Far coarser voxels lack the detail that the model knows. Far finer ones are fine, unless the
        whole scan is far smaller too.
        """
        if self.spacing is None or not view.scan.grid.measured:
            return None
        spacing = standard_spacing(view.scan)
        axes = [axis for axis, size in enumerate(view.orientation.shape) if size > 1]
        ratios = (spacing / self.spacing)[[axis for axis in axes if axis != view.scales.plane_axis]]
        is_tiny = np.median(view.shape) < np.median(self.shape or _USUAL_SHAPE) / 3
        # One axis may well differ, by the thickness of the slices.
        coarser = np.count_nonzero(ratios > _MAX_SIZE_RATIO)
        finer = np.count_nonzero(ratios < 1 / _MAX_SIZE_RATIO)
        if coarser >= 2 or (finer >= 2 and is_tiny):
            return (
                f"{view.scan.name} has a spacing of {_lengths(spacing)} mm, but the training scans "
                f"have {_lengths(self.spacing)} mm."
            )
        return None

    def _too_thin(self, view: WorkingView) -> str | None:
        for axis, trained in enumerate(self.shape or ()):
            # Thick slices are filtered one by one on the finer levels, so they lean less on others.
            needed = min(_MIN_THICKNESS >> view.scales.first_levels[axis], trained // 2)
            if view.shape[axis] < needed:
                return (
                    f"{view.scan.name} has only {view.orientation.shape[axis]} "
                    f"{PLANE_NAMES[axis]} slices, but the model was trained on volumes, and looks "
                    "at the slices around each voxel."
                )
        return None


def _wrong_plane(view: WorkingView) -> str | None:
    trained = view.scales.plane_axis
    found = plane_axis_of(view.scan)
    if trained is None or found is None or view.orientation.shape[trained] == 1:
        return None
    return (
        f"{view.scan.name} is a {PLANE_NAMES[found]} image, but the model was trained on "
        f"{PLANE_NAMES[trained]} ones."
    )


def _lengths(spacing: Sequence[float] | np.ndarray) -> str:
    return " x ".join(f"{length:.3g}" for length in spacing)
