"""The constants that shape training, which `presets` varies. A model records its recipe."""

from dataclasses import dataclass, field

from dwsc.voxels.context.training import Design
from dwsc.voxels.networks.training import Optimiser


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
    #: The sample by which a model knows what its training scans looked like.
    familiar_samples: int = 1500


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

    It is offered the filters that look at most any `max_radius` voxels away.
    """

    name: str
    mix: Mix
    max_radius: int | None = None
    effort: float = 1.0
    dice_weight: float = 2.0
    optimiser: Optimiser = Optimiser()


@dataclass(frozen=True)
class Swaps:
    """How often a sample's wider surroundings are swapped for another's: a chance for each radius.

    From few scans a network can learn where things happen to lie, and then fail on another layout.
    So the better that nearby texture alone tells the classes apart, the more is swapped. The
    context network is kept from it by patches that are `turned` all the way. This row holds from a
    Dice of `min_local_dice` in that test.
    """

    min_local_dice: float
    chances: dict[int, float] = field(default_factory=dict)
    turned: bool = False


@dataclass(frozen=True)
class Candidate:
    """One of the models among which validation chooses.

    It may use the filters that look at most any `max_radius` voxels away, with or without the
    windowed ones of level 0, which cost the most by far. Of those it keeps a `share`. The `context`
    network has this share of the say. Its `handicap` is taken from its mean Dice before it is
    compared with the others, and under `min_dice` it is out.
    """

    share: float = 1.0
    finest_windows: bool = True
    max_radius: int | None = None
    context: float = 0.0
    smoothing: int = 0
    handicap: float = 0.0
    min_dice: float = 0.0

    @property
    def filters_alone(self) -> "Candidate":
        """What it has in common with the candidates that can share its fine network."""
        return Candidate(self.share, self.finest_windows, self.max_radius)


#: It leaves all that lies further away to the context network.
LOCAL = Candidate(share=0.7, finest_windows=False, max_radius=4, context=0.55)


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
class Changes:
    """The random changes to a patch, as standard deviations. Grey values count in spreads."""

    log_zoom: float = 0.1
    angle: float = 0.1  # in radians
    log_gain: float = 0.12
    shift: float = 0.12
    wave: float = 0.05  # which bends the grey scale


@dataclass(frozen=True)
class Context:
    """The context network, which is also the gate."""

    in_space: Design = Design(widths=(16, 32), side=16)
    in_planes: Design = Design(widths=(16, 32, 32), side=48)
    steps: int = 2500  # times the effort
    min_steps: int = 150
    changes: Changes = Changes()
    #: Where the grey values are measured, and where patches lie, give or take a share of a side.
    greys: Mix = Mix(objects=0.4, border=0.1, surroundings=0.5)
    centres: Mix = Mix(objects=0.35, surroundings=0.15, uniform=0.5)
    off_centre: float = 0.15
    #: The loss is taken at up to so many known `points` of a patch, which are sought in `tries`.
    points: int = 512
    tries: int = 16_000
    max_values: float = 100e6  # of all patches; beyond that, they are used again
    #: The gate's odds lie in this range, as low as they can without losing this share of a class.
    odds: tuple[float, float] = (8, 3000)
    max_lost: float = 0.01
    #: Strokes seldom show where objects end. So the fine network labels this share of the other
    #: voxels in some blocks, and those where it reaches a probability are learned too.
    guessed_share: float = 0.01
    guessed_blocks: int = 6
    max_guesses: int = 100_000
    min_probability: float = 0.9


@dataclass(frozen=True)
class Networks:
    """The fine network of the default model."""

    fine: Role = Role("the network", Mix(objects=0.25, border=0.15, uniform=0.07, unsure=0.53))
    ungated: Role = Role("the network", _WHOLE_SCANS)
    #: So few labelled voxels are used as they were drawn: seeking hard ones only overfits.
    #: They are soon learned by heart, so more filters are hidden and weights decay faster.
    few_voxels: int = 30_000
    fine_on_few: Role = Role(
        "the network",
        Mix(objects=0.05, uniform=0.95),
        dice_weight=0,
        optimiser=Optimiser(weight_decay=0.5, filter_dropout=0.55),
    )
    swaps: tuple[Swaps, ...] = (
        Swaps(0.94, {8: 0.3, 16: 0.1}, turned=True),
        Swaps(0.75, {8: 0.1, 16: 0.1}),
        Swaps(0.0),
    )
    samples: int = 120_000
    max_sample_bytes: float = 600e6
    #: The fine network has twice the units from `several_classes` on. From `many_classes` on, all
    #: networks have twice the units and samples.
    units: int = 16
    several_classes: int = 4
    many_classes: int = 11
    samples_a_step: int = 50
    steps: int = 1000  # at least, times the effort
    min_steps: int = 300
    #: Where few voxels are scribbled, the others estimate the classes' shares. Run to its end, the
    #: estimate would lose rare classes.
    share_iterations: int = 2
    #: A scan with more channels is offered fewer filters for each.
    max_full_channels: int = 4


@dataclass(frozen=True)
class Trials:
    """The small networks that find out what kind of task it is."""

    of_symmetry: Role = Role("a test of symmetry", _WHOLE_SCANS, effort=0.12)
    symmetry_samples: int = 10_000  # in each fold
    #: The mean Dice that symmetry must gain. It gives more to learn from, so it wins a tie.
    symmetry_gain: float = -0.02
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
    effort: float = 0.3  # of a fold's model
    slabs: int = 12  # that hold labels, where one scan is divided
    max_slab_depth: int = 16
    #: Held-out strokes say nothing of what lies further from them, so that is not labelled.
    stroke_margin: int = 48
    #: The mean Dice that a cheaper model may lose, and that clean-up must gain.
    price_of_sparsity: float = 0.004
    clean_up_gain: float = 0.0002
    #: The least sizes that clean-up tries, as shares of the smallest labelled object.
    min_size_shares: tuple[float, ...] = (0.05, 0.25)
    #: Up to `specks_a_site` labelled objects under `speck_voxels` are taken for slips. So are
    #: predicted ones under `splinter_share` of the largest.
    speck_voxels: int = 27
    specks_a_site: int = 3
    splinter_share: float = 0.05
    min_scans_for_largest: int = 3
    #: If a class's strokes all lie in one object, which holds at least the first share of the
    #: class, others under the second share of that object's size go.
    min_solitary_share: float = 1 / 3
    solitary_share: float = 0.5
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
        LOCAL,
        Candidate(share=0.4, finest_windows=False, context=0.5),
        Candidate(share=0.8, context=0.5),
        Candidate(share=0.8, context=0.25, handicap=0.015),  # a fold's context network is weaker
    )
    trials: Trials = Trials()
    sampling: Sampling = Sampling()
    augmentation: Augmentation = Augmentation()
    context: Context = Context()
    networks: Networks = Networks()
    selection: Selection = Selection()
    methods: Methods = Methods()
    validation: Validation = Validation()
