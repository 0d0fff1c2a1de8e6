"""Preprocessing a cohort into one array on disk."""

from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from neurosweep.files import atomic
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.preprocess import preprocess
from neurosweep.imaging.read import read_image
from neurosweep.progress import progress


def write_stack(
    files: list[Path], digests: list[str], config: PreprocessConfig, out: Path, cache: Path
) -> pd.DataFrame:
    """Write the slices of all files as one uint8 .npy (N, height, width), and return each slice's `item` and `flag`."""
    jobs = (delayed(lambda file: preprocess(read_image(file), config))(file) for file in files)
    counts: list[int] = []
    with atomic(out) as scratch, scratch.open("wb") as stack:
        header = {"descr": "|u1", "fortran_order": False}
        np.lib.format.write_array_header_1_0(stack, header | {"shape": (0, *config.size)})
        for slices in progress(Parallel(-1, "threading", "generator")(jobs), "Preprocessing", len(files), "files"):
            stack.write(slices.tobytes())
            counts.append(len(slices))
        stack.seek(0)
        np.lib.format.write_array_header_1_0(stack, header | {"shape": (sum(counts), *config.size)})
    return pd.DataFrame({"item": np.repeat(range(len(files)), counts), "flag": ""})
