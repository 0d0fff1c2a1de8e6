"""Driving DVC."""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from neurosweep.errors import UserError
from neurosweep.files import digest
from neurosweep.pipeline import layout as at
from neurosweep.pipeline.params_file import read_yaml

log = logging.getLogger(__name__)
DRIVEN = "NEUROSWEEP_DRIVEN"
"""Set for a stage that `run` started. Its error then goes into a file, for `run` to raise."""

_IGNORED = "/.neurosweep/\n/mlflow.db*\n/mlruns/\n__pycache__/\n.*.partial.*\n"


def start(root: Path, *, git: bool) -> None:
    """Make `root` a DVC project: part of the git repository around it, or else with one of its own."""
    from dvc.repo import Repo

    git = git and shutil.which("git") is not None
    if git and subprocess.run(["git", "check-ignore", "-q", at.PARAMS], cwd=root, capture_output=True).returncode != 1:
        subprocess.run(["git", "init", "-q"], cwd=root, check=True, capture_output=True)
    with (root / ".gitignore").open("a") as ignored:
        ignored.write(f"\n{_IGNORED}")
    if not (root / ".dvc").exists():
        subdir = git and not (root / ".git").exists()
        with _quietly(root), Repo.init(str(root), no_scm=not git, subdir=subdir) as repo, repo.config.edit() as config:
            config["core"] |= {"analytics": False, "check_update": False}


def track(root: Path, paths: Sequence[str]) -> None:
    with _project(root) as repo:
        repo.add(list(paths))


def reproduce(root: Path, stage: str | None) -> list[str]:
    """Run, or restore from DVC's cache, what is out of date. Returns those stages."""
    from dvc.exceptions import ReproductionError

    (root / at.ERROR).unlink(missing_ok=True)
    before = os.environ.copy()
    # Stages call `neurosweep` by name, also when this environment is not activated.
    os.environ.update(
        {DRIVEN: "1", "PATH": os.pathsep.join([str(Path(sys.executable).parent), before.get("PATH", "")])}
    )
    try:
        with _project(root) as repo:
            try:
                return [each.name for each in repo.reproduce(stage or "dvc.yaml") if hasattr(each, "name")]
            except ReproductionError:
                if (root / at.ERROR).exists():
                    raise UserError((root / at.ERROR).read_text(encoding="utf-8")) from None
                raise
    finally:
        os.environ.clear()
        os.environ.update(before)


def data_hash(root: Path) -> str:
    """DVC's hash of the scans that ingest read. With later deliveries, a digest of all their hashes."""
    hashes = [dep["md5"] for dep in read_yaml(root / "dvc.lock")["stages"]["ingest"]["deps"]]
    folders = [each for each in hashes if each.endswith(".dir")]
    return folders[0] if len(folders) == 1 else digest(hashes)


@contextmanager
def _project(root: Path) -> Iterator[Any]:
    from dvc.repo import Repo

    # A study that was copied without its git repository still runs.
    bare = not any((folder / ".git").exists() for folder in (root, *root.parents))
    with _quietly(root), Repo(str(root), config={"core": {"no_scm": True}} if bare else None) as repo:
        yield repo


@contextmanager
def _quietly(root: Path) -> Iterator[None]:
    from dvc.exceptions import DvcException
    from dvc.logger import set_loggers_level

    try:
        with chdir(root), set_loggers_level(logging.CRITICAL):
            yield
    except DvcException as error:
        raise UserError(f"DVC: {error}{f': {error.__cause__}' if error.__cause__ else ''}") from None
