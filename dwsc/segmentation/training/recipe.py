"""Every constant that shapes training, in one place. A model records the recipe that made it."""

from dataclasses import dataclass, field, replace

from dwsc.segmentation.settings import TrainingSettings
from dwsc.voxels.networks.training import Optimiser

#: The methods that select the filters of a network. The others classify voxels themselves.
NETWORK_METHODS = ("l2-l0", "l2-l1")


@dataclass(frozen=True)
class Mix:
    """The shares of a sample that are drawn in each way."""

    classes: float = 0  # evenly from all classes
    objects: float = 0  # evenly from all but the background
    border: float = 0  # from just outside an object
    surroundings: float = 0  # from further outside it
    uniform: float = 0  # from all known voxels alike
    interior: float = 0  # from those away from any border
    unsure: float = 0  # from those that the gate leaves


@dataclass(frozen=True)
class Sampling:
    """Where training voxels come from. Distances count working voxels."""

    border: float = 2.0
    surroundings: float = 6.0
    interior: float = 4.0
    #: Blocks with a class in them are all used, up to so many voxels. Beyond that, a random sample.
    max_labelled_voxels: float = 400e6
    min_sites_a_class: int = 4
    min_background_sites: int = 8
    #: Each block costs a pyramid, so a small sample is drawn from few: this many voxels for each
    #: one that is drawn, but no fewer than the least.
    voxels_a_sample: int = 2000
    min_voxels: float = 32e6
    #: The sample whose quantiles are the edges of the bins.
    edge_samples: int = 6000


@dataclass(frozen=True)
class Augmentation:
    """The random changes to copies of the training scans, as standard deviations."""

    log_zoom: float = 0.12  # of each axis
    max_log_zoom: float = 0.3
    log_gain: float = 0.05  # of each channel
    shift: float = 0.008  # as a share of the grey range
    unchanged_every: int = 4
    #: A network gets as many copies as hold so many voxels in all, up to the most.
    copied_voxels: float = 128e6
    max_copies: int = 48


@dataclass(frozen=True)
class Role:
    """How one of the networks is trained.

    It is offered the filters from `level` on that look at most any `max_radius` voxels away.
    """

    name: str
    mix: Mix
    level: int = 0
    max_radius: int | None = None
    effort: float = 1.0
    dice_weight: float = 2.0


@dataclass(frozen=True)
class Swaps:
    """How often a sample's wider surroundings are swapped for another's: a chance for each radius.

    From few scans a network can learn where things happen to lie, and then fail on another layout.
    So the better that nearby texture alone tells the classes apart, the more is swapped. This row
    holds from a Dice of `min_local_dice` in that test.
    """

    min_local_dice: float
    gate: dict[int, float] = field(default_factory=dict)
    fine: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Candidate:
    """One of the models among which validation chooses.

    It keeps a `share` of the offered filters, with or without the windowed ones of level 0, which
    cost the most by far. Its probabilities get so many passes of `smoothing`. Its `handicap` is
    taken from its mean Dice before it is compared with the others.
    """

    share: float = 1.0
    finest_windows: bool = True
    smoothing: int = 0
    handicap: float = 0.0


@dataclass(frozen=True)
class Selection:
    """The sparse logistic model by which filters are ranked."""

    rows: int = 5000
    loss_weight: float = 0.01  # C / n
    penalties: tuple[float, ...] = (28, 14, 7, 3.5, 1.75, 0.875)  # D over the loss weight
    dca_steps: int = 3
    #: A channel goes whole if it has less than this share of the weight of the mean channel.
    min_channel_weight: float = 0.1


_WHOLE_SCANS = Mix(objects=0.2, border=0.1, surroundings=0.25, uniform=0.45)


@dataclass(frozen=True)
class Networks:
    """The gate and the fine network of the default model."""

    gate: Role = Role("the gate", _WHOLE_SCANS, level=2, effort=0.6, dice_weight=0)
    gate_odds: float = 0.97 / 0.03  # by which it settles a cell
    fine: Role = Role("the network", Mix(objects=0.25, border=0.15, uniform=0.07, unsure=0.53))
    ungated: Role = Role("the network", _WHOLE_SCANS)
    #: So few labelled voxels are used as they were drawn: seeking hard ones only overfits.
    few_voxels: int = 30_000
    fine_on_few: Role = Role("the network", Mix(objects=0.05, uniform=0.95), dice_weight=0)
    swaps: tuple[Swaps, ...] = (
        Swaps(0.94, gate={4: 0.7}, fine={8: 0.3, 16: 0.1}),
        Swaps(0.75, gate={16: 0.1}, fine={8: 0.1, 16: 0.1}),
        Swaps(0.0),
    )
    samples: int = 200_000
    max_sample_bytes: float = 600e6
    #: The fine network has twice the units from `several_classes` on. From `many_classes` on, all
    #: networks have twice the units and samples.
    units: int = 16
    several_classes: int = 4
    many_classes: int = 11
    samples_a_step: int = 50
    steps: int = 1000  # at least, times the effort
    min_steps: int = 300
    #: Where few voxels are scribbled, so many others estimate the classes' shares. Run to its end,
    #: the estimate would lose rare classes.
    share_samples: int = 20_000
    share_iterations: int = 3
    #: Blocks that the fine network labels for the gate to learn from, where labels are scribbles.
    imitated_sites: int = 6
    #: A scan with more channels is offered fewer filters for each.
    max_full_channels: int = 4
    optimiser: Optimiser = Optimiser()


@dataclass(frozen=True)
class Trials:
    """The small networks that find out what kind of task it is."""

    of_symmetry: Role = Role("a test of symmetry", _WHOLE_SCANS, effort=0.12)
    symmetry_samples: int = 10_000  # in each fold
    #: The mean Dice that symmetry must gain. Without a layout to go by, the gate settles less.
    symmetry_gain: float = 0.01
    of_texture: Role = Role("a texture test", Mix(interior=1), max_radius=8, effort=0.1)
    texture_samples: int = 20_000


@dataclass(frozen=True)
class Methods:
    """The samples of the methods that classify voxels themselves."""

    voxels_a_class: int = 500
    max_voxels: int = 2000
    max_voxels_of_linear_programs: int = 1000  # their time grows steeply
    max_classes: int = 8
    quadratic_features: int = 12
    gate_effort: float = 0.5
    #: A whole scan's background is vast and varied, so an even share would miss most of it.
    with_background: Mix = Mix(objects=0.3, border=0.1, surroundings=0.2, uniform=0.4)
    behind_a_gate: Mix = Mix(objects=0.25, border=0.1, uniform=0.05, unsure=0.6)


@dataclass(frozen=True)
class Validation:
    """How labels are held out, and what is chosen from the results."""

    folds: int = 4
    effort: float = 0.5  # of a fold's model
    slabs: int = 12  # that hold labels, where one scan is divided
    max_slab_depth: int = 16
    #: The mean Dice that a cheaper model may lose, and that clean-up must gain.
    price_of_sparsity: float = 0.002
    clean_up_gain: float = 0.0002
    #: The least sizes that clean-up tries, as shares of the smallest labelled object.
    min_size_shares: tuple[float, ...] = (0.05, 0.25)
    #: Up to `specks_a_site` labelled objects under `speck_voxels` are taken for slips. So are
    #: predicted ones under `splinter_share` of the largest.
    speck_voxels: int = 27
    specks_a_site: int = 3
    splinter_share: float = 0.05
    min_scans_for_largest: int = 3
    #: Among scribbles, strays join a class that fills this share of the scan.
    min_background_share: float = 0.6
    calibration_samples: int = 20_000


@dataclass(frozen=True)
class TrainingRecipe:
    """`effort` scales the samples, copies and steps of every fit. `candidates` are cheapest first.

    If the task is `symmetric`, samples are mirrored, and turned by right angles.
    """

    effort: float = 1.0
    refit_effort: float = 0.35
    symmetric: bool = False
    candidates: tuple[Candidate, ...] = (
        Candidate(share=0.35, finest_windows=False),
        Candidate(share=0.7, finest_windows=False),
        Candidate(),
        Candidate(smoothing=1, handicap=0.003),  # which takes about twice as long to apply
    )
    trials: Trials = Trials()
    sampling: Sampling = Sampling()
    augmentation: Augmentation = Augmentation()
    networks: Networks = Networks()
    selection: Selection = Selection()
    methods: Methods = Methods()
    validation: Validation = Validation()


#: Strokes are few and lie inside their objects, so held-out ones show neither speckle nor a model
#: that has learned the strokes by heart. Smoothing and symmetry therefore stay unless they clearly
#: lose, as they do on thin lines, and where left and right are classes.
_FOR_SCRIBBLES = TrainingRecipe(
    candidates=(Candidate(share=0.7, handicap=0.05), Candidate(share=0.7, smoothing=2)),
    trials=Trials(symmetry_gain=-0.1),
)
#: A few slices show few orientations, so there symmetry wins a tie.
_FOR_SLICES = TrainingRecipe(trials=Trials(symmetry_gain=-0.02))


def uses_networks(settings: TrainingSettings) -> bool:
    return settings.preset != "thesis" and settings.method in NETWORK_METHODS


def recipe_for(settings: TrainingSettings) -> TrainingRecipe:
    """The recipe of a label mode, a preset and a method."""
    has_scribbles = settings.label_mode == "scribbles"
    by_mode = {"scribbles": _FOR_SCRIBBLES, "slices": _FOR_SLICES}
    recipe = by_mode.get(str(settings.label_mode), TrainingRecipe())
    two_folds = Validation(folds=2)
    if not uses_networks(settings):
        recipe = replace(recipe, validation=two_folds, candidates=(Candidate(),))
    elif settings.preset == "quick":
        few = recipe.candidates if has_scribbles else (Candidate(share=0.7),)
        recipe = replace(recipe, effort=0.25, validation=two_folds, candidates=few)
    if settings.smoothing is not None:
        alike = [replace(c, smoothing=settings.smoothing, handicap=0) for c in recipe.candidates]
        recipe = replace(recipe, candidates=tuple(dict.fromkeys(alike)))
    return replace(recipe, symmetric=settings.symmetry == "yes")
