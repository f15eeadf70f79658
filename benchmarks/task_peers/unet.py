"""A small U-Net that trains on one core in about two minutes: what a laptop gets, not nnU-Net."""

from typing import NamedTuple

import numpy as np
import torch
from peers import UNKNOWN
from torch import nn
from torch.nn import functional


class Size(NamedTuple):
    dimensions: int
    patch: int
    batch: int
    width: int
    steps: int


PLANAR = Size(dimensions=2, patch=96, batch=4, width=12, steps=1400)
SOLID = Size(dimensions=3, patch=40, batch=2, width=8, steps=900)
HALVINGS = 3
PADDING = 16
#: After this share of the steps, batch statistics are frozen: so few patches betray their class.
UNFROZEN_SHARE = 0.4


class UNet(nn.Module):
    def __init__(self, size, n_channels, n_classes):
        super().__init__()
        is_planar = size.dimensions == 2
        convolution = nn.Conv2d if is_planar else nn.Conv3d
        norm = nn.BatchNorm2d if is_planar else nn.BatchNorm3d
        self.layout = torch.channels_last if is_planar else torch.channels_last_3d

        def layer(inputs, outputs, stride=1):
            return nn.Sequential(
                convolution(inputs, outputs, 3, stride, padding=1, bias=False),
                norm(outputs, momentum=0.02),
                nn.LeakyReLU(inplace=True),
            )

        widths = [size.width << level for level in range(HALVINGS)]
        self.stem = layer(n_channels, size.width)
        self.encoders = nn.ModuleList(
            nn.Sequential(layer(width, 2 * width, stride=2), layer(2 * width, 2 * width))
            for width in widths
        )
        self.projections = nn.ModuleList(convolution(2 * width, width, 1) for width in widths)
        self.decoders = nn.ModuleList(layer(width, width) for width in widths)
        self.head = convolution(size.width, n_classes, 1)
        self.to(memory_format=self.layout)

    def forward(self, images):
        levels = [self.stem(images.contiguous(memory_format=self.layout))]
        for encoder in self.encoders:
            levels.append(encoder(levels[-1]))
        result = levels.pop()
        for level in reversed(range(HALVINGS)):
            enlarged = functional.interpolate(self.projections[level](result), scale_factor=2)
            result = self.decoders[level](levels[level] + enlarged)
        return self.head(result)

    @torch.no_grad()
    def probabilities(self, image):
        shape = image.shape[1:]
        margins = [(PADDING, PADDING + -side % 2**HALVINGS) for side in shape]
        padded = torch.tensor(np.pad(image, [(0, 0), *margins], "edge"))
        inside = [slice(PADDING, PADDING + side) for side in shape]
        return self(padded[None]).softmax(1)[0].numpy()[:, *inside]


class Patches:
    """Random patches around voxels of each class, turned, zoomed and with changed grey values."""

    def __init__(self, scans, size, seed):
        self.size = size
        self.rng = np.random.default_rng(seed)
        self.turns_freely = not scans.task.hints.get("fixed_layout")
        self.pieces = []
        for image, classes in scans.pieces:
            places = [np.argwhere(classes == number) for number in range(len(scans.values))]
            # Shifted, so that the zeros which pad a patch mean UNKNOWN.
            shifted = torch.tensor(classes.astype(np.float32) - UNKNOWN)[None, None]
            self.pieces.append((torch.tensor(image.copy())[None], shifted, [*filter(len, places)]))
        steps = [torch.arange(size.patch) - size.patch / 2] * size.dimensions
        self.offsets = torch.stack(torch.meshgrid(*steps, indexing="ij"), dim=-1)

    def batch(self):
        images, classes = zip(*(self._patch() for _ in range(self.size.batch)), strict=True)
        return torch.cat(images), torch.cat(classes)

    def _patch(self):
        image, shifted, places = self.pieces[self.rng.integers(len(self.pieces))]
        centre = self._centre(places)
        points = self.offsets @ self._transform().T + centre
        grid = (points / (torch.tensor(image.shape[2:]) - 1) * 2 - 1).flip(-1)[None]
        image = functional.grid_sample(image, grid, padding_mode="border", align_corners=True)
        shifted = functional.grid_sample(shifted, grid, mode="nearest", align_corners=True)
        by_channel = (1, image.shape[1], *[1] * self.size.dimensions)
        log_gain = 0.12 * torch.randn(by_channel)
        shift = 0.12 * torch.randn(by_channel)
        return image * log_gain.exp() + shift, shifted.long() + UNKNOWN

    def _centre(self, places):
        wants_background = self.rng.random() < 0.25
        points = places[0 if wants_background else self.rng.integers(len(places))]
        point = points[self.rng.integers(len(points))]
        jitter = self.rng.normal(0, self.size.patch / 8, self.size.dimensions)
        return torch.tensor(point + jitter, dtype=torch.float32)

    def _transform(self):
        rng = self.rng
        angle = rng.uniform(0, 2 * np.pi) if self.turns_freely else rng.normal(0, 0.1)
        matrix = np.eye(self.size.dimensions)
        matrix[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix *= np.exp(rng.normal(0, 0.08))
        if self.turns_freely:
            matrix *= rng.choice([-1, 1], self.size.dimensions)
        return torch.tensor(matrix, dtype=torch.float32)


def loss_of(scores, classes):
    """Cross-entropy and soft Dice of the known voxels. The weights keep small classes alive."""
    n_classes = scores.shape[1]
    is_known = classes.ravel() != UNKNOWN
    logs = scores.movedim(1, -1).reshape(-1, n_classes)[is_known].log_softmax(1)
    true = classes.ravel()[is_known]
    counts = torch.bincount(true, minlength=n_classes)
    hits = torch.zeros(n_classes).index_add(0, true, logs.exp().gather(1, true[:, None])[:, 0])
    dices = 2 * hits / (logs.exp().sum(0) + counts + 1)
    return functional.nll_loss(logs, true, (counts + 1.0) ** -0.5) + 1 - dices[counts > 0].mean()


def fit(scans, seed):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    size = PLANAR if scans.is_planar else SOLID
    network = UNet(size, n_channels=len(scans.pieces[0][0]), n_classes=len(scans.values))
    patches = Patches(scans, size, seed)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, size.steps, pct_start=0.08)
    for step in range(size.steps):
        network.train(step < UNFROZEN_SHARE * size.steps)
        images, classes = patches.batch()
        if (classes != UNKNOWN).any():
            optimiser.zero_grad()
            loss_of(network(images), classes).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
        schedule.step()
    return network.probabilities
