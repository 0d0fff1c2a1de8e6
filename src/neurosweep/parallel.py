"""Working through files on every core."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
import psutil

from neurosweep.progress import progress

T = TypeVar("T")
_BYTES_A_WORKER = 2**30
_AT_ONCE = 512


def in_parallel(work: Callable[[Any], T], items: Sequence[Any], description: str, unit: str = "files") -> Iterator[T]:
    """Results in order, from as many cores as memory allows.

    SciPy, Pillow, SimpleITK and ONNX Runtime release the interpreter's lock, and threads leave nothing behind when a
    run is killed.
    """
    workers = max(1, min(joblib.cpu_count(), psutil.virtual_memory().available // _BYTES_A_WORKER))
    with ThreadPoolExecutor(workers) as pool:
        # `map` submits all that it is given at once, and finished results would pile up before a slow disk.
        shares = (items[start : start + _AT_ONCE] for start in range(0, len(items), _AT_ONCE))
        results = (result for share in shares for result in pool.map(work, share))
        try:
            yield from progress(results, description, len(items), unit)
        finally:
            pool.shutdown(cancel_futures=True)
