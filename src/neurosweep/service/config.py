"""The server's settings."""

import ipaddress
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from neurosweep.errors import UserError
from neurosweep.files import STATE, state_folder

TOKEN = "NEUROSWEEP_TOKEN"
_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class ServeConfig:
    state: Path
    """The folder for drift windows, baselines and labels."""
    host: str = "127.0.0.1"
    port: int = 8000
    token: str = field(default="", repr=False)
    prevalence: Mapping[str, float] | None = None
    device: str = "cpu"
    workers: int | None = None
    queue: int = 64
    body_mb: int = 256
    false_alarms: float = 1.0
    """In a year."""

    def __post_init__(self) -> None:
        if not is_loopback(self.host) and len(self.token) < _SHORTEST_TOKEN:
            raise UserError(
                f"Other machines can reach {self.host!r}, so it needs a token of at least {_SHORTEST_TOKEN} "
                f"characters. Set one with: export {TOKEN}=$(openssl rand -hex 24)"
            )


def serving_folder(root: Path) -> Path:
    """For a read-only study, a temporary copy."""
    own, folder = root / STATE / "serving", state_folder(root) / "serving"
    if own.is_dir() and not folder.exists():
        folder.mkdir()
        for file in own.iterdir():
            shutil.copyfile(file, folder / file.name)
    return folder


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
