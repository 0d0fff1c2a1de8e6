"""Registered versions, the aliases `challenger` and `champion`, and who was champion before."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from filelock import FileLock
from mlflow.exceptions import MlflowException

from neurosweep.errors import UserError
from neurosweep.files import STATE, state_folder
from neurosweep.inference.card import bundle_digest
from neurosweep.progress import log
from neurosweep.tracking.store import ARTIFACTS, connect, is_local, size_of

_HISTORY = 100


@dataclass(frozen=True)
class Version:
    """A registered version of the model."""

    number: int
    tags: Mapping[str, str]
    model_id: str

    @property
    def refusal(self) -> str | None:
        """Why this version may not serve as champion, if it may not."""
        if self.tags.get("leaky") == "True":
            return "it was trained under the leaky protocol"
        if self.tags.get("gate") == "pass" or "forced" in self.tags:
            return None
        return f"the gate's verdict on it is {self.tags.get('gate', 'missing')}"


class Registry:
    """One registered model, in the store of the study at `root`."""

    def __init__(self, root: Path, name: str) -> None:
        self.client, self.root, self.name = connect(root), root, name

    def find(self, model: str | int) -> Version | None:
        """The version with this alias or number."""
        if str(model).isdecimal():
            found = self._missing_as_none(self.client.get_model_version, self.name, str(model))
            return _version(found) if found else None
        registered = self._registered()
        return self.find(registered.aliases[model]) if registered and model in registered.aliases else None

    def resolve(self, model: str | int) -> Version:
        if version := self.find(model):
            return version
        if not (versions := self.versions()):
            raise UserError(f"No model named {self.name!r} is registered yet. `neurosweep run` registers one.")
        known = [*self._registered().aliases, *(str(version.number) for version in versions)]
        hint = " No model has passed the gate; see `neurosweep promote`." if model == "champion" else ""
        raise UserError(f"{self.name!r} has no version or alias {model!r}. It has: {', '.join(known)}.{hint}")

    def versions(self) -> list[Version]:
        found = self.client.search_model_versions(f"name = '{self.name}'")
        return sorted(map(_version, found), key=lambda version: version.number)

    def folder(self, version: Version) -> Path:
        """A whole copy of the version's bundle. The study keeps one beside the registry's, and mends it from that."""
        from mlflow.artifacts import download_artifacts

        if not (wanted := version.tags.get("bundle", "")).isalnum():
            raise UserError(f"Version {version.number} of {self.name!r} is not a neurosweep bundle.")
        folder = state_folder(self.root) / "bundles" / wanted
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / "fetch.lock"):
            place = self._stored(version)
            copies = [self.root / STATE / "bundles" / wanted, self.root / "models/bundle"]
            for uri in (
                f"{place.as_uri() if isinstance(place, Path) else place}/artifacts/bundle",
                *map(Path.as_uri, copies),
            ):
                if bundle_digest(folder) == wanted:
                    break
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, suppress(MlflowException):
                    fetched = download_artifacts(uri, dst_path=scratch, tracking_uri=self.client.tracking_uri)
                    shutil.rmtree(folder, ignore_errors=True)
                    Path(fetched).rename(folder)
        if bundle_digest(folder) != wanted:
            raise UserError(f"Version {version.number} is missing or damaged in {place}. Restore it, or use another.")
        return folder

    def mend(self) -> None:
        """Store again each version in the study's own store that has lost bytes, if a whole copy of it is left."""
        for version in self.versions() if is_local(self.root) else ():
            try:
                if size_of(Path(self._stored(version))) < int(version.tags.get("bytes", 1)):
                    self.tag(version, bytes=str(self._store(self.folder(version), version.model_id)))
            except UserError as error:
                log.warning(error)

    def register(self, bundle: Path, run_id: str, tags: Mapping[str, Any]) -> Version:
        """The version that holds this bundle, made if there is none. `tags["bundle"]` is its digest."""
        for version in self.versions():
            if version.tags.get("bundle") == tags["bundle"]:
                return version
        if not self._registered():
            self.client.create_registered_model(self.name)
        experiment = self.client.get_run(run_id).info.experiment_id
        # One that is there already is from a registration that was killed.
        begun = self.client.search_logged_models([experiment], f"tags.bundle = '{tags['bundle']}'")
        logged = (
            begun[0]
            if begun
            else self.client.create_logged_model(experiment, "model", run_id, {"bundle": tags["bundle"]})
        )
        tags = {**tags, "bytes": self._store(bundle, logged.model_id)}
        self.client.finalize_logged_model(logged.model_id, "READY")
        text = {name: str(value) for name, value in tags.items()}
        # MLflow's SQL registry looks the model up in the process's default store, not in its client's.
        with patch.dict(os.environ, MLFLOW_TRACKING_URI=self.client.tracking_uri):
            made = self.client.create_model_version(self.name, logged.model_uri, run_id, text, model_id=logged.model_id)
        return _version(made)

    def tag(self, version: Version, **tags: str) -> None:
        for name, value in tags.items():
            self.client.set_model_version_tag(self.name, str(version.number), name, value)

    def challenge(self, version: Version, *, once: bool = False) -> None:
        """Make a version the challenger. With `once`, a repeated call does not undo what a user chose since."""
        if once and self._registered().tags.get("winner") == str(version.number):
            return
        self.client.set_registered_model_alias(self.name, "challenger", str(version.number))
        if once:
            self.client.set_registered_model_tag(self.name, "winner", str(version.number))

    def champions(self) -> list[int]:
        """The admitted champions, oldest first. This also records a move of the alias made in the MLflow UI."""
        registered = self._registered()
        history: list[int] = json.loads(registered.tags.get("champions", "[]")) if registered else []
        current = self.find("champion")
        if current and not current.refusal and history[-1:] != [current.number]:
            history = [*history, current.number][-_HISTORY:]
            self.client.set_registered_model_tag(self.name, "champions", json.dumps(history))
        return history

    def set_champion(self, version: Version) -> None:
        self.champions()
        self.client.set_registered_model_alias(self.name, "champion", str(version.number))
        self.champions()

    def rollback(self) -> Version:
        history, current = self.champions(), self.find("champion")
        earlier = history[:-1] if current and history[-1:] == [current.number] else history
        earlier = [number for number in earlier if self.find(number)]
        if not earlier:
            raise UserError(f"{self.name!r} has no earlier champion to go back to.")
        self.client.set_registered_model_alias(self.name, "champion", str(earlier[-1]))
        self.client.set_registered_model_tag(self.name, "champions", json.dumps(earlier))
        return self.resolve(earlier[-1])

    def _store(self, bundle: Path, model_id: str) -> int:
        """Returns the bytes written."""
        from neurosweep.tracking.packaging import save_model

        with tempfile.TemporaryDirectory() as scratch:
            save_model(bundle, model := Path(scratch, "model"), model_id)
            self.client.log_model_artifacts(model_id, str(model))
            return size_of(model)

    def _stored(self, version: Version) -> Path | str:
        """In a study that was moved and is read-only, the database still has the old path."""
        location = self.client.get_logged_model(version.model_id).artifact_location
        return self.root / ARTIFACTS / location.rpartition(f"/{ARTIFACTS}/")[2] if is_local(self.root) else location

    def _registered(self) -> Any:
        return self._missing_as_none(self.client.get_registered_model, self.name)

    @staticmethod
    def _missing_as_none(fetch: Any, *arguments: str) -> Any:
        try:
            return fetch(*arguments)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None


def _version(stored: Any) -> Version:
    return Version(int(stored.version), stored.tags, stored.source.removeprefix("models:/"))
