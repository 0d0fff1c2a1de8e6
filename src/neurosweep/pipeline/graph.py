"""The stages as `dvc.yaml` states them: what each reads and writes, and the stamp of its code."""

import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from neurosweep.errors import UserError
from neurosweep.pipeline import layout as at
from neurosweep.pipeline.params import Params
from neurosweep.pipeline.params_file import read_yaml, write_yaml
from neurosweep.sweep.grid import Combination

# Raise a stage's revision whenever the same inputs would give other outputs, beyond rounding.
# It is part of the stage's command.
REVISIONS = {
    "simulate": 1,
    "ingest": 3,
    "preprocess": 1,
    "split": 1,
    "balance": 1,
    "validate": 1,
    "sweep": 1,
    "evaluate": 1,
    "register": 1,
}


def user_files(root: Path, combination: Combination) -> list[str]:
    """The user's own code and weights that a combination trains with."""
    weights = [combination.model.weights] if combination.model.weights else []
    if weights and not (root / weights[0]).is_file():
        raise UserError(f"model.weights: there is no file {root / weights[0]}.")
    return _sources(root, [*combination.model.callables(), combination.train.optimizer]) + weights


def stages(root: Path, params: Params) -> dict[str, dict[str, Any]]:
    cohort = [at.MANIFEST, at.SLICES, at.SPLITS]
    own = sorted({file for combination in params.combinations for file in user_files(root, combination)})
    table: dict[str, dict[str, list[Any]]] = {
        "simulate": {"params": ["simulate"], "outs": [at.RAW]},
        "ingest": {"deps": params.data.inputs(), "params": ["data"], "outs": [at.MANIFEST, at.FILES, at.COHORT]},
        "preprocess": {
            "deps": [at.FILES, *_sources(root, params.preprocess.callables())],
            "params": ["preprocess"],
            "outs": [at.IMAGES, at.SLICES],
        },
        "split": {
            "deps": [at.MANIFEST],
            "params": ["split"],
            "outs": [at.SPLITS, at.SPLIT, {at.LEDGER: {"persist": True, "cache": False}}],
        },
        "balance": {
            "deps": [*cohort, at.IMAGES, *_sources(root, (config.method for config in params.balancers))],
            "params": ["balance", "split"],
            "outs": [at.PLANS, at.BALANCE],
        },
        "validate": {"deps": [*cohort, at.SPLIT, at.PLANS], "params": ["checks"], "outs": [at.CHECKS]},
        "sweep": {
            "deps": [*cohort, at.IMAGES, at.PLANS, at.CHECKS, *own],
            "params": ["model", "train", "augment", "balance", "sweep"],
            "outs": [at.SWEEP, at.WINNER],
        },
        "evaluate": {
            "deps": [*cohort, at.IMAGES, at.PLANS, at.COHORT, at.SPLIT, at.BALANCE, at.CHECKS, at.SWEEP, at.WINNER],
            "params": ["preprocess"],
            "outs": [at.BUNDLE, at.EVALUATION, at.PREDICTIONS, at.REPORT, at.FIGURES],
            "metrics": [at.METRICS],
        },
        "register": {"deps": [at.BUNDLE, at.METRICS], "params": ["tracking"], "outs": [at.REGISTERED]},
    }
    return {
        name: {"cmd": f"neurosweep stage {name} --revision {REVISIONS[name]}"} | _escaped(stage)
        for name, stage in table.items()
        if name != "simulate" or params.simulate
    }


def sync(root: Path, params: Params) -> list[str]:
    """Update our stages in `dvc.yaml` to the params and the installed code, keeping the user's. Returns all names."""
    path = root / "dvc.yaml"
    ours = stages(root, params)
    stored = (read_yaml(path) if path.exists() else None) or {}
    theirs = {name: stage for name, stage in stored.get("stages", {}).items() if name not in REVISIONS}
    if stored.get("stages") != ours | theirs:
        write_yaml(path, stored | {"stages": ours | theirs})
    return list(ours | theirs)


def _escaped(stage: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """DVC would read `${...}` in a user's path as a template."""
    return stage | {"deps": [path.replace("${", r"\${") for path in stage["deps"]]} if "deps" in stage else stage


def _sources(root: Path, names: Iterable[str]) -> list[str]:
    """The files that define the `module:callable` names among these."""
    files = set()
    for module in {name.partition(":")[0] for name in names if ":" in name}:
        try:
            spec = importlib.util.find_spec(module)
        except (ImportError, ValueError):
            spec = None
        if not spec or not spec.origin:
            raise UserError(f"The module {module!r} is not found. Put it in {root}, or install it.")
        file = Path(spec.origin)
        files.add((file.relative_to(root) if file.is_relative_to(root) else file).as_posix())
    return sorted(files)
