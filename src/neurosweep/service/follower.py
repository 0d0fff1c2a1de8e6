"""Keeping the served model on its alias in the registry."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from neurosweep.errors import UserError
from neurosweep.inference.card import bundle_digest
from neurosweep.progress import log
from neurosweep.service.config import ServeConfig
from neurosweep.service.model import Model
from neurosweep.tracking.registry import Registry, Version

Reason = Literal["registry", "refused", "load"]
RETRY_SECONDS = 15


@dataclass(frozen=True)
class Problem:
    """Why the server is not on the version that its alias names."""

    reason: Reason
    version: int | None
    message: str = field(compare=False)


class Follower:
    """`model` is replaced whole, so a request that has read it is answered by one version throughout."""

    def __init__(self, source: Registry | Path, alias: str, config: ServeConfig) -> None:
        self.alias, self.config = alias, config
        self.registry = None if isinstance(source, Path) else source
        self.problem: Problem | None = None
        self._recorded, self._retry_at = False, 0.0
        if isinstance(source, Path):
            self.model = Model.load(bundle_digest(source) if source.is_dir() else "", source, config)
            return
        version = source.resolve(alias)
        if self._refusal(version) and (admitted := source.champions()):
            # A restart must not turn a mistake in the MLflow UI into an outage.
            version = source.resolve(admitted[-1])
        if refusal := self._refusal(version):
            raise UserError(f"{refusal} Promote a version, or serve it as it is with --model {version.number}.")
        self.model = Model.load(str(version.number), source.folder(version), config)
        self.poll()

    def poll(self) -> None:
        if self.registry is None:
            return
        try:
            problem = self._follow(self.registry)
        except Exception as error:  # MLflow passes on the errors of whatever store is behind it
            problem = Problem("registry", None, f"The registry gave no answer for {self.alias!r}: {error}")
        if problem and problem != self.problem:
            log.warning(f"{problem.message} Version {self.model.version} keeps serving.")
        elif self.problem and not problem:
            log.info(f"The server is on its alias again, with version {self.model.version}.")
        self.problem = problem

    def _follow(self, registry: Registry) -> Problem | None:
        version = registry.resolve(self.alias)
        if refusal := self._refusal(version):
            return Problem("refused", version.number, refusal)
        if str(version.number) == self.model.version:
            # This records a move made in the MLflow UI. It waits for the poll after the swap, by when a `rollback`
            # that moved the alias has finished rewriting the same history.
            if self.alias == "champion" and not self._recorded:
                registry.champions()
                self._recorded = True
            return None
        if self.problem == Problem("load", version.number, "") and time.monotonic() < self._retry_at:
            return self.problem
        try:
            self.model = Model.load(str(version.number), registry.folder(version), self.config)
        except Exception as error:  # ONNX Runtime's errors share no other base
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return Problem("load", version.number, f"Version {version.number} cannot be loaded: {error}")
        self._recorded = False
        log.info(f"Version {version.number} is now serving.")
        return None

    def _refusal(self, version: Version) -> str | None:
        if self.alias == "champion" and version.refusal:
            return f"The champion alias is on version {version.number}, but {version.refusal}."
        return None
