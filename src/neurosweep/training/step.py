"""The training step, written once for every device."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional

from neurosweep.training.augment import augment, draw
from neurosweep.training.config import OPTIMIZERS, AugmentConfig, TrainConfig
from neurosweep.training.precision import mixed_precision
from neurosweep.training.rows import Rows


class Stepper:
    """Gathers, blends, augments and learns from the next batch.

    All that changes from step to step lives in tensors on the device, so a step never waits for the host, and a
    captured one can be replayed with no input.
    """

    def __init__(
        self, network: nn.Module, rows: Rows, train: TrainConfig, augmentation: AugmentConfig, *, mixed: bool
    ) -> None:
        self.network, self.rows, self.train, self.mixed = network, rows, train, mixed
        self.augmentation = augmentation if augmentation.active else None
        self.device = rows.images.device
        self.order = torch.arange(len(rows), device=self.device)
        self.offsets = torch.arange(train.batch + 1, device=self.device)
        self.cursor = torch.zeros((), dtype=torch.int64, device=self.device)
        self.totals = torch.zeros(2, device=self.device)
        self.new_optimizer()

    def new_optimizer(self) -> None:
        trainable = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        rate = torch.tensor(self.train.rate, device=self.device)
        self.optimizer = OPTIMIZERS.load(self.train.optimizer)(trainable, rate, self.train)

    def sizes(self) -> list[int]:
        """The batches of an epoch. A last one of a single image joins the one before, since batch norm refuses it."""
        full, rest = divmod(len(self.rows), self.train.batch)
        if rest == 1 and full:
            return [self.train.batch] * (full - 1) + [self.train.batch + 1]
        return [self.train.batch] * full + [rest] * bool(rest)

    def start(self, order: Tensor, rate: float) -> None:
        """Begin an epoch that takes the rows in this order."""
        self.order.copy_(order)
        self.cursor.zero_()
        self.totals.zero_()
        for group in self.optimizer.param_groups:
            group["lr"].fill_(rate)

    def step(self, size: int) -> None:
        picked = self.order[self.cursor + self.offsets[:size]]
        images, labels = self.rows.pixels(picked), self.rows.label[picked]
        if self.augmentation:
            images = augment(images, draw(images), self.augmentation)
        with mixed_precision(self.device) if self.mixed else nullcontext():
            logits = self.network(images)
        loss = (
            functional.cross_entropy(logits.float(), labels, reduction="none") * self.rows.loss_weight[picked]
        ).mean()
        self.optimizer.zero_grad()
        loss.backward()
        if self.train.clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.train.clip)
        self.optimizer.step()
        self.totals += torch.stack([loss.detach() * size, (logits.argmax(1) == labels).sum().float()])
        self.cursor += size

    def means(self) -> tuple[float, float]:
        """Loss and accuracy of the epoch so far. This waits for the device."""
        loss, accuracy = (self.totals / self.cursor).tolist()
        return loss, accuracy
