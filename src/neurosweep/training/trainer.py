"""Training one cell: build or resume it, run an epoch, validate, and keep its folder up to date."""

import io
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neurosweep.errors import UserError
from neurosweep.evaluation.metrics import score
from neurosweep.files import atomic
from neurosweep.models.network import build
from neurosweep.models.weights import save_weights
from neurosweep.training.capture import Replay, capture
from neurosweep.training.config import HEADS
from neurosweep.training.context import CellContext
from neurosweep.training.forest import forest_logits, write_forest
from neurosweep.training.job import Job, predictions
from neurosweep.training.precision import is_mixed
from neurosweep.training.record import CHECKPOINT, FOREST, WEIGHTS, Epoch, Record, logits_file
from neurosweep.training.rows import Rows
from neurosweep.training.schedule import HEAD, merit, next_phase, next_rate
from neurosweep.training.step import Stepper


class Trainer:
    """Trains one cell. Create and call it with its `CellContext` active."""

    replay: Replay | None
    captured: bool

    def __init__(self, job: Job, images: Tensor, context: CellContext) -> None:
        self.job, self.context, self.device = job, context, images.device
        self.plans = {str(role): plan for role, plan in job.plan.groupby("role", observed=True)}
        self.rows = {role: Rows.of(plan, images) for role, plan in self.plans.items()}
        path = job.folder / CHECKPOINT
        saved = torch.load(path, map_location=self.device, weights_only=True) if path.exists() else None
        if saved and len(saved["record"]["history"]) > job.budget:
            saved = None

        torch.default_generator.manual_seed(job.seed)
        network = build(job.model, job.classes, (images.shape[1], images.shape[2]), load_weights=saved is None)
        self.network = network.to(self.device)
        if job.model.standardize:
            self.network.mean, self.network.std = self.rows["train"].moments()
        shares = self.plans["train"].groupby("label")["cost"].sum() / self.plans["train"]["cost"].sum()
        self.record = Record(chance_loss=float(-(shares * np.log(shares)).sum()))
        self.best: dict[str, Tensor] = {}
        self.phase: int | None = None
        self.saved_at = time.monotonic()
        if saved:
            self.record, self.best = Record(**saved["record"]), saved["best"]
            self._enter(self.record.history[-1].phase)
            self.network.load_state_dict(saved["network"])
            self.stepper.optimizer.load_state_dict(saved["optimizer"])

    @property
    def done(self) -> bool:
        return self.record.reached(self.job.budget)

    def epoch(self) -> Iterator[None]:
        """Queue one epoch's work, pausing after each step so that a pack can take its cells in turn."""
        self.started = time.perf_counter()
        phase = next_phase(self.job.train, self.record.history)
        assert phase is not None
        if phase != self.phase:
            self._enter(phase)
        if phase == HEAD:
            return
        self.network.train()
        for module in self.frozen:
            module.eval()
        if self.device.type == "cuda" and not self.captured:
            self.replay, self.captured = capture(self.stepper, self.context), True
        random = np.random.default_rng([self.job.seed, len(self.record.history)])
        self.rate = next_rate(self.job.train, self.record.history, phase)
        self.stepper.start(torch.from_numpy(random.permutation(len(self.rows["train"]))), self.rate)
        self.context.seed(int(random.integers(2**62)))
        for size in self.stepper.sizes():
            if self.replay and size == self.job.train.batch:
                self.replay()
            else:
                self.stepper.step(size)
            yield

    def close_epoch(self) -> None:
        """Validate, and write what the epoch changed. The record comes last, so it never promises a missing file."""
        assert self.phase is not None
        self.network.eval()
        metrics: dict[str, float | None] = {}
        forest = None
        if self.phase == HEAD:
            rows, config = self.rows["train"], self.job.train
            forest = HEADS.load(config.head)(self.network, self._embed(rows)[1], rows, config, self.job.seed)
        else:
            loss, accuracy = self.stepper.means()
            metrics = {"train.loss": loss, "train.accuracy": accuracy, "train.rate": self.rate}
        logits = {"validation": self._logits("validation", forest)}
        if math.isfinite(metrics.get("train.loss") or 0) and np.isfinite(logits["validation"]).all():
            self._note(metrics, logits, forest)
        else:
            self.record.state = "diverged"
        self.save(forest)

    def save(self, forest: Any = None) -> None:
        folder = self.job.folder
        due = time.monotonic() - self.saved_at >= self.job.checkpoint_seconds
        if self.record.state == "open" and (self.done or due):
            state = {"network": self.network.state_dict(), "optimizer": self.stepper.optimizer.state_dict()}
            # torch reports a full disk as a RuntimeError, which would pass for the cell's own fault.
            torch.save(state | {"best": self.best, "record": self.record.model_dump()}, buffer := io.BytesIO())
            with atomic(folder / CHECKPOINT) as scratch:
                scratch.write_bytes(buffer.getbuffer())
            self.saved_at = time.monotonic()
        if forest is not None:
            write_forest(forest, folder / FOREST)
        if self.done and self.best:
            save_weights(self.best, folder / WEIGHTS, epoch=str(self.record.best_epoch), seen=self.job.seen)
        self.record.write(folder)
        if self.record.state != "open":
            (folder / CHECKPOINT).unlink(missing_ok=True)

    def _note(self, metrics: dict[str, float | None], logits: dict[str, np.ndarray], forest: Any) -> None:
        assert self.phase is not None
        history, metric = self.record.history, self.job.metric
        slices = predictions(logits["validation"], self.plans["validation"])
        metrics |= {f"val.{name}": value for name, value in score(slices.by_scan()).items()}
        per_slice = score(slices)
        metrics |= {f"val.slice.{name}": per_slice[name] for name in ("loss", "accuracy")}
        best = self.phase == HEAD or all(merit(metrics, metric) > merit(epoch.metrics, metric) for epoch in history)
        if best:
            state = self.network.state_dict()
            self.best = {name: value.clone(memory_format=torch.contiguous_format) for name, value in state.items()}
            if "test" in self.rows:
                logits["test"] = self._logits("test", forest)
            with atomic(logits_file(self.job.folder, len(history) + 1)) as scratch:
                np.savez(scratch, allow_pickle=False, **logits)
        seconds = time.perf_counter() - self.started
        history.append(Epoch(phase=self.phase, best=best, time=time.time(), seconds=seconds, metrics=metrics))
        if next_phase(self.job.train, history) is None:
            self.record.state = "finished"

    def _enter(self, phase: int) -> None:
        """Start a phase from the best weights so far. A frozen block's batch-norm statistics stay fixed too."""
        self.phase = phase
        if self.best:
            self.network.load_state_dict(self.best)
        if phase == HEAD:
            return
        blocks = self.network.blocks()
        loaded = self.job.model.pretrained or self.job.model.weights
        count = len(blocks) - 1 - phase if phase else self.job.train.freeze if loaded else 0
        if not 0 <= count < len(blocks):
            key = "blockwise" if phase else "freeze"
            raise UserError(f"train.{key} can be at most {len(blocks) - 1}, the blocks before this network's head.")
        self.frozen = [module for block in blocks[:count] for module in block]
        self.network.requires_grad_(True)
        for module in self.frozen:
            module.requires_grad_(False)
        mixed = is_mixed(self.job, self.device)
        self.stepper = Stepper(self.network, self.rows["train"], self.job.train, self.job.augment, mixed=mixed)
        self.replay, self.captured = None, False

    @torch.no_grad()
    def _embed(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """In float32, as the network will be served."""
        logits, features = zip(*map(self.network.embed, rows.chunks()), strict=True)
        return torch.cat(logits).cpu().numpy(), torch.cat(features).cpu().numpy()

    def _logits(self, role: str, forest: Any) -> np.ndarray:
        logits, features = self._embed(self.rows[role])
        return logits if forest is None else forest_logits(forest, features)
