"""Preprocessing a cohort into one array on disk."""

import inspect
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from neurosweep.files import atomic, digest, file_digest
from neurosweep.imaging.config import STEPS, PreprocessConfig
from neurosweep.imaging.intensity import dimmed
from neurosweep.imaging.preprocess import naming, preprocess, run_steps, to_slices
from neurosweep.imaging.quality import flags, measure
from neurosweep.imaging.read import read_image
from neurosweep.parallel import in_parallel


def write_stack(
    files: list[Path], digests: list[str], config: PreprocessConfig, out: Path, cache: Path, gains: Sequence[float] = ()
) -> pd.DataFrame:
    """Write the slices of all files as one uint8 .npy (N, height, width), and return each slice's `item` and `flag`.

    `gains` put the slices of each scan on one scale.
    """
    method = [config.model_dump(mode="json"), _code_stamp(config)]

    def process(item: int) -> tuple[np.ndarray, np.ndarray | None]:
        image = dimmed(read_image(files[item]), gains[item] if gains else 1)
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
        for item, (slices, measures) in enumerate(in_parallel(process, range(len(files)), "Preprocessing")):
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


def _code_stamp(config: PreprocessConfig) -> list[str]:
    """The digests of this package's source, and of the modules that hold users' own steps."""
    own = [getattr(inspect.getmodule(STEPS.load(name)), "__file__", None) for name in config.callables()]
    return [file_digest(Path(file)) for file in [*sorted(Path(__file__).parent.rglob("*.py")), *own] if file]
