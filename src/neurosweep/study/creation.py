"""Making a study, and bringing scans into it."""

import itertools
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neurosweep.cohort.sources.unpacking import copy_in, files_in, is_packed
from neurosweep.errors import UserError
from neurosweep.files import readable
from neurosweep.progress import log
from neurosweep.runner import versioning
from neurosweep.runner.graph import sync
from neurosweep.workspace import paths
from neurosweep.workspace.params import Params
from neurosweep.workspace.params_file import Changes, change_params, from_recipe, write_params


def create(
    root: Path,
    data: Path | None,
    tables: dict[str, Path],
    recipe: str,
    changes: Changes,
    *,
    in_place: bool,
    git: bool,
) -> None:
    """`tables` are by their key in the `data` section. Without `data`, the study simulates its scans."""
    if taken := [name for name in (paths.PARAMS, "dvc.yaml", paths.RAW) if (root / name).exists()]:
        raise UserError(f"{root} already has {taken[0]}. Choose a new folder, or work in that study with -C.")
    if root.is_file() or (data and root.is_relative_to(data.resolve())):
        raise UserError(f"{root} is a file or lies inside the data. Choose another folder for the study.")
    if data and is_packed(data) and in_place:
        raise UserError(f"{data} has to be unpacked, so it cannot be used in place. Leave out --in-place.")
    if odd := data and in_place and next((file for file in files_in(data) if readable(file) != str(file)), None):
        raise UserError(
            f"DVC cannot hash {readable(odd)}, whose name is not UTF-8. Leave out --in-place, or rename it."
        )
    copies = {key: f"data/{key}{_table(table).suffix.lower()}" for key, table in tables.items()}
    own: dict[str, Any] = {"tracking.name": re.sub(r"\W+", "-", root.name).strip("-")[:100] or "neurosweep"}
    own |= {f"data.{key}": copy for key, copy in copies.items()}
    if data is None:
        own["simulate.seed"] = 0
    elif in_place:
        own["data.path"] = str(data.resolve())
    params = from_recipe(recipe, own, changes)

    copied = [*copies.values(), *([paths.RAW] if data and not in_place else [])]
    with _undone_on_error(root, [*copied, paths.PARAMS, "dvc.yaml"]):
        (root / "data").mkdir(parents=True, exist_ok=True)
        sync(root, params)
        if data and not in_place:
            copy_in(data, root / paths.RAW)
        for key, copy in copies.items():
            if not (root / copy).exists():
                shutil.copyfile(tables[key], root / copy)
            elif (root / copy).read_bytes() != tables[key].read_bytes():
                raise UserError(f"{root / copy} is in the way of the copy of {tables[key]}. Move it.")
        write_params(root / paths.PARAMS, params)
        versioning.start(root, git=git)
        if copied:
            versioning.track(root, copied)


def default_recipe() -> str:
    """The full grid where there is a GPU or a cluster to train it, and otherwise one that ends in minutes."""
    import torch

    if torch.cuda.is_available() or os.environ.get("RAY_ADDRESS", "local") != "local":
        return "sepconv"
    log.warning("There is no GPU, so the recipe is quick, which ends in minutes. --recipe chooses another.")
    return "quick"


def add(root: Path, params: Params, data: Path, labels: Path | None) -> None:
    """Copy a delivery into a folder of its own. The study changes only if it can be read with the rest."""
    from neurosweep.cohort.ingest import gather

    folder = next(name for n in itertools.count(1) if not (root / (name := f"data/added-{n}")).exists())
    table = f"{folder}-labels{_table(labels).suffix.lower()}" if labels else None
    copied = [folder, table] if table else [folder]
    added = [*(source.model_dump() for source in params.data.added), {"path": folder, "labels": table}]
    with _undone_on_error(root, copied):
        copy_in(data, root / folder)
        if labels and table:
            shutil.copyfile(labels, root / table)
        gather(
            params.data.model_copy(update={"path": folder, "labels": table, "added": [], "match": []}),
            root,
            strict=False,
        )
        versioning.track(root, copied)
        change_params(root / paths.PARAMS, {"data.added": added})


def _table(path: Path) -> Path:
    if not path.is_file():
        raise UserError(f"There is no table at {path}.")
    return path


@contextmanager
def _undone_on_error(root: Path, names: list[str]) -> Iterator[None]:
    """Remove those of these paths that the block made, if it does not finish."""
    new = [path for path in (root, *(root / name for name in names)) if not path.exists()]
    try:
        yield
    except BaseException:
        for path in new:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        raise
