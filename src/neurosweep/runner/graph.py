"""The stages as `dvc.yaml` states them: what each reads and writes, and the stamp of its code."""

from pathlib import Path
from typing import Any

from neurosweep.errors import UserError
from neurosweep.workspace import paths
from neurosweep.workspace.params import Params
from neurosweep.workspace.params_file import read_yaml, write_yaml
from neurosweep.workspace.stamps import REVISIONS, modules, user_files


def stages(root: Path, params: Params) -> dict[str, dict[str, Any]]:
    """Our stages for these params, in the form of `dvc.yaml`."""
    cohort = [paths.MANIFEST, paths.SLICES, paths.SPLITS]
    own = sorted({file for combination in params.combinations for file in user_files(root, combination)})
    table: dict[str, dict[str, list[Any]]] = {
        "simulate": {"params": ["simulate"], "outs": [paths.RAW]},
        "ingest": {
            "deps": params.data.inputs(),
            "params": ["data"],
            "outs": [paths.MANIFEST, paths.FILES, paths.COHORT],
        },
        "preprocess": {
            "deps": [paths.FILES, *modules(root, params.preprocess.callables())],
            "params": ["preprocess"],
            "outs": [paths.IMAGES, paths.SLICES],
        },
        "split": {
            "deps": [paths.MANIFEST],
            "params": ["split"],
            "outs": [paths.SPLITS, paths.SPLIT, {paths.LEDGER: {"persist": True, "cache": False}}],
        },
        "balance": {
            "deps": [
                *cohort,
                paths.COHORT,
                paths.IMAGES,
                *modules(root, (config.method for config in params.balancers)),
            ],
            "params": ["balance", "split"],
            "outs": [paths.PLANS, paths.BALANCE],
        },
        "validate": {"deps": [*cohort, paths.SPLIT, paths.PLANS], "params": ["checks"], "outs": [paths.CHECKS]},
        "sweep": {
            "deps": [*cohort, paths.COHORT, paths.IMAGES, paths.PLANS, paths.CHECKS, *own],
            "params": ["model", "train", "augment", "balance", "sweep", "preprocess"],
            "outs": [paths.SWEEP, paths.WINNER],
        },
        "evaluate": {
            "deps": [
                *cohort,
                paths.IMAGES,
                paths.PLANS,
                paths.COHORT,
                paths.SPLIT,
                paths.BALANCE,
                paths.CHECKS,
                paths.SWEEP,
                paths.WINNER,
            ],
            "outs": [paths.BUNDLE, paths.EVALUATION, paths.PREDICTIONS, paths.REPORT, paths.FIGURES],
            "metrics": [paths.METRICS],
        },
        "register": {"deps": [paths.BUNDLE, paths.METRICS], "params": ["tracking"], "outs": [paths.REGISTERED]},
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
    if not isinstance(stored, dict) or not isinstance(stored.get("stages", {}), dict):
        raise UserError(f"{path} is damaged. Restore it, or delete it if you have added no stages of your own.")
    theirs = {name: stage for name, stage in stored.get("stages", {}).items() if name not in REVISIONS}
    if stored.get("stages") != ours | theirs:
        write_yaml(path, stored | {"stages": ours | theirs})
    return list(ours | theirs)


def _escaped(stage: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """DVC would read `${...}` in a user's path as a template."""
    return stage | {"deps": [path.replace("${", r"\${") for path in stage["deps"]]} if "deps" in stage else stage
