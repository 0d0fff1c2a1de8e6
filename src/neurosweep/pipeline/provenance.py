"""Which code made a result."""

import importlib.metadata
from pathlib import Path

from neurosweep.files import digest, file_digest


def code_version() -> str:
    """The release and a hash of its source, which also tells apart two checkouts of one release."""
    package = Path(__file__).parents[1]
    source = digest([file_digest(path) for path in sorted(package.rglob("*.py"))])
    return f"{importlib.metadata.version('neurosweep')}+{source[:8]}"
