"""The largest inputs that are read. Each is checked against a header, before anything is decoded."""

from neurosweep.errors import UserError

PIXELS = 50_000_000
VOXELS = 250_000_000
SCAN_BYTES = 2_000_000_000
"""The unpacked size of a zip that holds one exam."""
COHORT_BYTES = 1_000_000_000_000
"""The unpacked size of a zip or parquet file that holds a cohort."""
MEMBERS = 2_000_000


class TooLarge(UserError):
    """An input past a stated limit."""


def check(count: int, limit: int, what: str) -> None:
    """Refuse a count of `what` that is past its limit."""
    if count > limit:
        raise TooLarge(f"it has {count:,} {what}, and the limit is {limit:,}")
