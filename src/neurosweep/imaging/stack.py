"""Preprocessing a cohort into one array on disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neurosweep.files import atomic, digest, file_digest, read_or_set_aside
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.image import Image
from neurosweep.imaging.intensity import in_scan
from neurosweep.imaging.preprocess import naming, preprocess, run_steps, to_slices
from neurosweep.imaging.quality import flags, measure
from neurosweep.imaging.read import content_digest, read_image
from neurosweep.parallel import in_parallel
from neurosweep.user_code import source_files

if TYPE_CHECKING:
    import pandas as pd


def cached_slices(image: Image, config: PreprocessConfig, cache: Path | None) -> tuple[np.ndarray, np.ndarray | None]:
    """What `preprocess` gives. With a `cache`, a volume is processed once, and also gives its quality measures."""
    if image.affine is None or cache is None:
        return preprocess(image, config), None
    # A content digest leaves out the header, which users do correct.
    code = [*sorted(Path(__file__).parent.rglob("*.py")), *source_files(config.callables())]
    method = [config.model_dump(mode="json"), list(map(file_digest, code))]
    entry = cache / f"{digest([content_digest(image), image.affine.tolist(), image.sequence, method])}.npz"
    if not (stored := read_or_set_aside(entry, lambda file: dict(np.load(file)))):
        result = run_steps(image, config)
        stored = {"slices": to_slices(result, config), "measures": measure(image, result)}
        with atomic(entry) as scratch:
            np.savez_compressed(scratch, **stored)
    return stored["slices"], stored["measures"]


def write_stack(
    files: list[Path], config: PreprocessConfig, out: Path, cache: Path, scales: Sequence[Sequence[float]] = ()
) -> "pd.DataFrame":
    """Write the slices of all files as one uint8 .npy (N, height, width), and return each slice's `item` and `flag`.

    `scales` has each file's gain and its scan's level.
    """
    import pandas as pd

    def process(item: int) -> tuple[np.ndarray, np.ndarray | None]:
        image = in_scan(read_image(files[item]), *scales[item]) if scales else read_image(files[item])
        with naming(files[item]):
            return cached_slices(image, config, cache)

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
