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
from unittest import mock

from neurosweep.errors import UserError
from neurosweep.files import read_or_set_aside
from neurosweep.progress import log
from neurosweep.runner import dvc_internals, leftovers
from neurosweep.workspace import paths
from neurosweep.workspace.params_file import read_yaml
from neurosweep.workspace.stamps import REVISIONS

_CARRY_ON = "Finished work is kept, and `neurosweep run` carries on from it."
_IGNORED = f"/{paths.STATE}/\n/mlflow.db*\n/mlruns/\n__pycache__/\n.*.partial.*\n"


class Killed(UserError):
    """A stage ended without saying why."""


def start(root: Path, *, git: bool) -> None:
    """Make `root` a DVC project: part of the git repository around it, or else with one of its own."""
    from dvc.repo import Repo

    git = git and shutil.which("git") is not None
    if (
        git
        and subprocess.run(["git", "check-ignore", "-q", paths.PARAMS], cwd=root, capture_output=True).returncode != 1
    ):
        subprocess.run(["git", "init", "-q"], cwd=root, check=True, capture_output=True)
    with (root / ".gitignore").open("a") as ignored:
        ignored.write(f"\n{_IGNORED}")
    if not (root / ".dvc").exists():
        subdir = git and not (root / ".git").exists()
        with _quietly(root), Repo.init(str(root), no_scm=not git, subdir=subdir) as repo, repo.config.edit() as config:
            config["core"] |= {"analytics": False, "check_update": False}


def track(root: Path, paths: Sequence[str]) -> None:
    """`dvc add` these paths."""
    with _project(root) as repo:
        repo.add(list(paths))


def reproduce(root: Path, stage: str | None) -> list[str]:
    """Run, or restore from DVC's cache, what is out of date. Returns those stages."""
    from dvc.exceptions import ReproductionError

    with leftovers.alone(root):
        (root / paths.ERROR).unlink(missing_ok=True)
        # A killed DVC leaves this list of process ids half-written, or with an id that another process has by now.
        (root / ".dvc" / "tmp" / "rwlock").unlink(missing_ok=True)
        read_or_set_aside(root / paths.LOCK, _check_lock)
    with _project(root) as repo:
        try:
            with _driving(root):
                return [each.name for each in repo.reproduce(stage or "dvc.yaml") if hasattr(each, "name")]
        except KeyboardInterrupt:
            log.warning(f"Interrupted. {_CARRY_ON}")
            raise
        except ReproductionError as error:
            if (root / paths.ERROR).exists():
                raise UserError((root / paths.ERROR).read_text(encoding="utf-8")) from None
            raise Killed(f"DVC {error}: {error.__cause__}\n{_CARRY_ON}") from None


def _check_lock(path: Path) -> list[str]:
    """Raises if it is cut short."""
    stages = read_yaml(path)["stages"]
    return [
        file["md5"]
        for name in stages.keys() & REVISIONS
        for file in stages[name].get("deps", []) + stages[name]["outs"]
    ]


@contextmanager
def _driving(root: Path) -> Iterator[None]:
    """If the block does not finish, no process of its stages lives on."""
    # Stages call `neurosweep` by name, also when this environment is not activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    environment = {leftovers.DRIVEN: leftovers.mark(os.getpid()), "PATH": path}
    with mock.patch.dict(os.environ, environment):
        try:
            yield
        except BaseException:
            leftovers.kill_started()
            with leftovers.alone(root):
                raise


@contextmanager
def _project(root: Path) -> Iterator[Any]:
    from dvc.repo import Repo

    # A study that was copied without its git repository still runs.
    bare = not any((folder / ".git").exists() for folder in (root, *root.parents))
    with (
        _quietly(root),
        dvc_internals.patched(),
        Repo(str(root), config={"core": {"no_scm": True}} if bare else None) as repo,
    ):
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
