"""Preprocessing a cohort into one array on disk."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
import pandas as pd
import psutil

from neurosweep.files import atomic, digest, file_digest
from neurosweep.imaging.config import STEPS, PreprocessConfig
from neurosweep.imaging.preprocess import naming, preprocess, run_steps, to_slices
from neurosweep.imaging.quality import flags, measure
from neurosweep.imaging.read import read_image
from neurosweep.progress import progress

T = TypeVar("T")
_BYTES_A_WORKER = 2**30


def write_stack(
    files: list[Path], digests: list[str], config: PreprocessConfig, out: Path, cache: Path
) -> pd.DataFrame:
    """Write the slices of all files as one uint8 .npy (N, height, width), and return each slice's `item` and `flag`."""
    method = [config.model_dump(mode="json"), _code_stamp(config)]

    def process(item: int) -> tuple[np.ndarray, np.ndarray | None]:
        image = read_image(files[item])
        with naming(files[item]):
            if image.affine is None:
                return preprocess(image, config), None
            # A content digest leaves out the header, which users do correct.
            entry = cache / f"{digest([digests[item], image.affine.tolist(), image.sequence, method])}.npz"
            if not entry.exists():
                result = run_steps(image, config)
                with atomic(entry) as scratch:
                    np.savez_compressed(scratch, slices=to_slices(result, config), measures=measure(image, result))
        with np.load(entry) as stored:
            return stored["slices"], stored["measures"]

    counts, measured = [], {}
    header = {"descr": "|u1", "fortran_order": False}
    with atomic(out) as scratch, scratch.open("wb") as stack:
        np.lib.format.write_array_header_1_0(stack, header | {"shape": (0, *config.size)})
        for item, (slices, measures) in enumerate(in_parallel(process, range(len(files)))):
            stack.write(slices.tobytes())
            counts.append(len(slices))
            if measures is not None:
                measured[item] = measures
        # NumPy pads the header so that the first axis can grow in place.
        stack.seek(0)
        np.lib.format.write_array_header_1_0(stack, header | {"shape": (sum(counts), *config.size)})
    flagged = dict(zip(measured, flags(list(measured.values())), strict=True))
    items = np.repeat(np.arange(len(files)), counts)
    return pd.DataFrame({"item": items, "flag": [flagged.get(item, "") for item in items.tolist()]})


def in_parallel(work: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
    """Results in order, from as many cores as memory allows.

    SciPy, Pillow and SimpleITK release the interpreter's lock, and threads leave nothing behind when a run is killed.
    """
    workers = max(1, min(joblib.cpu_count(), psutil.virtual_memory().available // _BYTES_A_WORKER))
    with ThreadPoolExecutor(workers) as pool:
        # `map` submits all that it is given at once, and finished results would pile up before a slow disk.
        shares = (items[start : start + 512] for start in range(0, len(items), 512))
        results = (result for share in shares for result in pool.map(work, share))
        try:
            yield from progress(results, "Preprocessing", len(items), "files")
        finally:
            pool.shutdown(cancel_futures=True)


def _code_stamp(config: PreprocessConfig) -> list[str]:
    """The digests of this package's source, and of the modules that hold users' own steps."""
    own = [getattr(inspect.getmodule(STEPS.load(name)), "__file__", None) for name in config.callables()]
    return [file_digest(Path(file)) for file in [*sorted(Path(__file__).parent.rglob("*.py")), *own] if file]
