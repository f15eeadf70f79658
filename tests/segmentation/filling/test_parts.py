"""The parts of filling, with given probabilities in place of a trained model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, special
from scipy.interpolate import CubicHermiteSpline

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.io.volumes.geometry import STANDARD_AXES, Grid
from dwsc.io.volumes.volume import Layout, volume_in_memory
from dwsc.segmentation.filling import strokes as strokes_module
from dwsc.segmentation.filling.empty_slices import with_empty_slices
from dwsc.segmentation.filling.filler import Choice, Filler
from dwsc.segmentation.filling.fusion import combine, conductances, diffuse
from dwsc.segmentation.filling.sections import label_mode_of, sections_of
from dwsc.segmentation.filling.settings import FillSettings
from dwsc.segmentation.filling.slices import Slices, Stack, catmull_rom
from dwsc.segmentation.filling.strokes import Strokes
from dwsc.segmentation.filling.trials import Trial
from dwsc.segmentation.filling.validation import validate
from dwsc.segmentation.labels import UNKNOWN, survey

SHAPE = (41, 50, 90)
GRID = Grid.from_axes(SHAPE, STANDARD_AXES * [1.5, 1, 1])
WHOLE = Box.whole(SHAPE)
VALUES = (0, 3, 7)


def volume(voxels):
    return volume_in_memory(voxels, GRID)


def two_balls():
    z, y, x = np.indices(SHAPE)
    first, second = ((z - 20) ** 2 + (y - 25) ** 2 + (x - at) ** 2 < 15**2 for at in (20, 65))
    return (3 * first + 7 * second).astype(np.uint8)


def slices_of(truth, steps):
    """`steps` has the step between the drawn slices, by axis."""
    labels = np.zeros_like(truth)
    stacks = []
    for axis, step in steps.items():
        drawn = truth.swapaxes(0, axis).any(axis=(1, 2)) & (np.arange(SHAPE[axis]) % step == 0)
        labels.swapaxes(0, axis)[drawn] = truth.swapaxes(0, axis)[drawn]
        stacks.append(Stack.of(axis, drawn))
    return Slices(volume(labels), VALUES, tuple(stacks))


def some_strokes():
    labels = np.zeros(SHAPE, np.uint8)
    for z in (12, 20, 28):
        labels[z, 25, 12:28] = 3
        labels[z, 25, 57:73] = 7
        labels[z, 3, 5:85] = 9
    return labels


def filler_of(drawing, probabilities, scan):
    layout = Layout(GRID, probabilities.dtype, stack={"class": list(drawing.values)})
    return Filler(volume(scan), drawing, replace(volume(probabilities), layout=layout), np.ones(1))


def test_the_cubic_is_that_of_scipy():
    places = np.array([3, 4, 9, 17, 20])
    samples = np.random.default_rng(0).normal(size=5)
    before, after = [0, 0, 1, 2, 3], [1, 2, 3, 4, 4]
    slopes = (samples[after] - samples[before]) / (places[after] - places[before])
    expected = CubicHermiteSpline(places, samples, slopes)(np.clip(np.arange(25), 3, 20))
    sources, weights = catmull_rom(places, 25)
    np.testing.assert_allclose((samples[sources] * weights).sum(axis=1), expected, atol=1e-12)


def test_combining_is_a_softmax():
    rng = np.random.default_rng(0)
    probabilities = special.softmax(rng.normal(size=(3, 500)), axis=0).astype(np.float32)
    nearness = rng.uniform(-1, 1, (3, 500))
    weights = np.array([0, 2, 64.0])
    expected = special.softmax(np.log(probabilities) + weights[:, None] * nearness, axis=0)
    np.testing.assert_allclose(combine(probabilities, nearness, weights), expected, atol=2e-3)


@pytest.mark.parametrize("steps", [0, 3, 4])
def test_diffusion_applies_a_graph_laplacian_and_holds_the_drawn_voxels(steps):
    rng = np.random.default_rng(0)
    shape = (9, 8, 6)
    flows = conductances(rng.normal(size=(2, *shape)), np.ones(2), np.array([2.0, 1, 1]))
    known = rng.choice([0, 1, UNKNOWN], shape, p=[0.05, 0.05, 0.9]).astype(np.uint8)
    shares = rng.random((2, *shape), np.float32)
    shares[:, 2:] = 0.25  # level rows, which the kernel skips until the flow reaches them
    known[3:] = UNKNOWN
    edges = np.zeros((known.size, known.size))
    for axis, *voxel in np.argwhere(flows):
        pair = np.transpose([voxel, np.add(voxel, np.eye(3, dtype=int)[axis])])
        edges[*np.ravel_multi_index(pair, shape)] = flows[axis, *voxel]
    laplacian = sparse.csgraph.laplacian(edges + edges.T)

    def held(values):
        return np.where(known.ravel() == UNKNOWN, values, known.ravel() == [[0], [1]])

    expected = held(shares.reshape(2, -1))
    for _ in range(steps):
        expected = held(expected - expected @ laplacian)
    diffuse(shares, flows, known, steps)
    np.testing.assert_allclose(shares.reshape(2, -1), expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["one axis", "three axes", "strokes"])
def test_tiles_do_not_show(kind, monkeypatch):
    rng = np.random.default_rng(0)
    if kind == "strokes":
        monkeypatch.setattr(strokes_module, "_MAX_CELLS", 20_000)
        drawing = Strokes.read(volume(some_strokes()), (3, 7, 9))
        assert min(drawing.cell_shape) > 1
    else:
        drawing = slices_of(two_balls(), {0: 6} if kind == "one axis" else {0: 9, 1: 11, 2: 20})
    probabilities = special.softmax(4 * rng.normal(size=(3, *SHAPE)), axis=0).astype(np.float32)
    filler = filler_of(drawing, probabilities, rng.normal(size=SHAPE))
    choice = Choice((1.0, 3.0, 2.0), 4)
    [(_, whole)] = filler.slabs(choice, WHOLE, SHAPE[0])
    for block in WHOLE.split((23, 17, 37)):
        for slab, labels in filler.slabs(choice, block, 13):
            np.testing.assert_array_equal(labels, whole[slab.slices])
    drawn = drawing.labels.read(WHOLE)
    np.testing.assert_array_equal(whole[drawn > 0], drawn[drawn > 0])


def test_each_stroke_is_held_out_whole_and_once():
    labels = some_strokes()
    drawing = Strokes.read(volume(labels), (3, 7, 9))
    held_out = [labels != fold.as_labels().read(WHOLE) for fold in drawing.folds(3)]
    np.testing.assert_array_equal(sum(held_out), labels > 0)
    for mask in held_out:
        assert [np.sum(labels[mask] == value) for value in (3, 7, 9)] == [16, 16, 80]


def test_a_fold_knows_nothing_of_its_held_out_slices():
    truth = two_balls()
    drawing = slices_of(truth, {0: 4})
    for number, fold in enumerate(drawing.folds(3)):
        changed = drawing.labels.read(WHOLE).copy()
        changed[drawing.stacks[0].drawn & ~fold.stacks[0].drawn] = 7
        other = replace(drawing, labels=volume(changed)).folds(3)[number]
        np.testing.assert_array_equal(other.nearness(WHOLE), fold.nearness(WHOLE))
        np.testing.assert_array_equal(other.known(WHOLE), fold.known(WHOLE))


def test_skipped_slices_are_empty_only_where_the_model_finds_little():
    rod = np.zeros(SHAPE, np.uint8)
    rod[10:, 20:30, 20:30] = 3
    stopped_early = rod * (np.arange(SHAPE[0]) < 24)[:, None, None].astype(np.uint8)
    drawing = slices_of(stopped_early, {0: 4})

    def empty(rule):
        return np.flatnonzero(with_empty_slices(drawing, volume(rod), rule).stacks[0].empty)

    assert empty("auto").tolist() == [0, 4, 8]
    assert empty("yes").tolist() == [0, 4, 8, 24, 28, 32, 36, 40]
    assert empty("no").tolist() == []
    assert not drawing.nearness(WHOLE)[:, 28:].any()  # two gaps on, the model is left alone


def chosen_weights(drawing, probabilities):
    filler = filler_of(drawing, probabilities.astype(np.float32), np.zeros(SHAPE))
    folds = [Trial(replace(filler, drawing=fold), drawing, [WHOLE]) for fold in drawing.folds(3)]
    return validate(Trial(filler, drawing, [WHOLE]), folds, FillSettings())[0].weights


def test_position_counts_for_a_solid_class_and_not_for_specks():
    truth = two_balls()
    specks = np.random.default_rng(0).random(SHAPE) < 0.1
    truth[truth != 3] = 7 * specks[truth != 3]
    perfect = np.equal.outer(VALUES, truth)
    _, of_ball, of_specks = chosen_weights(slices_of(truth, {0: 4}), perfect)
    assert of_ball > 4 and of_specks < 0.5


def test_position_counts_for_a_class_that_the_model_cannot_see():
    blind = np.ones((3, *SHAPE)) * np.reshape([0.8, 0.1, 0.1], (3, 1, 1, 1))
    assert min(chosen_weights(slices_of(two_balls(), {0: 3}), blind)[1:]) >= 8


def mode_of(scan, labels):
    [found] = survey([volume(labels)])
    sections = sections_of(volume(scan), volume(labels), found, sorted(found.counts))
    return label_mode_of(volume(labels), found, sections)[0]


def test_slices_are_told_from_strokes_that_lie_in_slices():
    truth = two_balls()
    noise = np.random.default_rng(0).normal(size=SHAPE)
    slices = slices_of(truth, {0: 8}).labels.read(WHOLE)
    assert mode_of(truth + noise, slices) == "slices"
    assert mode_of(truth + noise, some_strokes()) == "scribbles"
    assert mode_of(noise, slices) == "slices"
    slices = np.delete(np.pad(slices, [(0, 1), (0, 0), (0, 0)]), 20, axis=0)  # no longer regular
    for scan, labels in [(noise, slices), (truth + noise, truth)]:
        with pytest.raises(InputError, match="Set `label_mode`"):
            mode_of(scan, labels)
