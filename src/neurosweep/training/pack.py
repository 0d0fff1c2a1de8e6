"""Training several cells side by side on one device."""

import ctypes
import platform
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from neurosweep.training.context import CellContext
from neurosweep.training.job import Job
from neurosweep.training.trainer import Trainer

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4


def tune_process() -> None:
    """Settings for a process that does nothing but train."""
    torch.backends.cudnn.benchmark = True
    # Optimizer moments decay into the denormal range, where a CPU is many times slower.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # By default every large activation goes back to the kernel when freed, and is faulted in again next step.
        for setting, value in (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**30), (_M_TOP_PAD, 2**26):
            ctypes.CDLL(None).mallopt(setting, value)


def train_pack(jobs: Sequence[Job], images: Tensor, saved: Callable[[Job], None] = lambda job: None) -> None:
    """Take each cell to its budget. Steps are queued in turn, so on a GPU the cells' streams overlap."""
    trainers = []
    for job in jobs:
        context = CellContext(images.device)
        with context.active():
            trainers.append(Trainer(job, images, context))
            if trainers[-1].done:
                trainers[-1].save()
                saved(job)
    while trainers := [trainer for trainer in trainers if not trainer.done]:
        epochs = {trainer: trainer.epoch() for trainer in trainers}
        while epochs:
            for trainer, steps in list(epochs.items()):
                with trainer.context.active():
                    if next(steps, "ended") == "ended":
                        del epochs[trainer]
        for trainer in trainers:
            with trainer.context.active():
                trainer.close_epoch()
            saved(trainer.job)
