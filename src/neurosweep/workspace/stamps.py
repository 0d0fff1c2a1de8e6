"""Which code and data made a result."""

import importlib.metadata
from collections.abc import Iterable
from pathlib import Path

from neurosweep.errors import UserError
from neurosweep.files import digest, file_digest
from neurosweep.sweep.grid import Combination
from neurosweep.user_code import source_files

# Raise a stage's revision whenever the same inputs would give other outputs, beyond rounding.
# It is part of the stage's command, and the sweep's is part of every cell's key.
REVISIONS = dict(simulate=1, ingest=3, preprocess=1, split=2, balance=1, validate=2, sweep=1, evaluate=2, register=1)  # noqa: C408


def code_version() -> str:
    """The release and a hash of its source, which also tells apart two checkouts of one release."""
    source = digest([file_digest(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))])
    return f"{importlib.metadata.version('neurosweep')}+{source[:8]}"


def modules(root: Path, names: Iterable[str]) -> list[str]:
    """The files behind the `module:callable` names among these, relative to the study where they lie in it."""
    return sorted((f.relative_to(root) if f.is_relative_to(root) else f).as_posix() for f in source_files(names))


def user_files(root: Path, combination: Combination) -> list[str]:
    """The user's own code and weights that a combination trains with."""
    weights = [combination.model.weights] if combination.model.weights else []
    if weights and not (root / weights[0]).is_file():
        raise UserError(f"model.weights: there is no file {root / weights[0]}.")
    return modules(root, [*combination.model.callables(), combination.train.optimizer]) + weights
