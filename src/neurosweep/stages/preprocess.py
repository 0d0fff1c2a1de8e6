"""The preprocess stage: from the files to one array of slices."""

from neurosweep.frames import read_csv, write_csv
from neurosweep.imaging.stack import write_stack
from neurosweep.progress import log
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs


def run(outputs: Outputs) -> None:
    rows, root, config = outputs.read(paths.FILES, read_csv), outputs.root, outputs.params.preprocess
    files = [root / file for file in rows["file"]]
    scales = [(float(gain), float(level)) for gain, level in rows[["gain", "level"]].to_numpy()]
    slices = write_stack(files, config, root / paths.IMAGES, root / paths.VOLUMES, scales)
    write_csv(slices, root / paths.SLICES)
    log.info(f"{len(slices):,} slices of {config.size[0]}×{config.size[1]} pixels.")
    for item, flag in slices.loc[slices["flag"] != "", ["item", "flag"]].drop_duplicates().to_numpy():
        log.warning(f"{rows['file'][item]}: {flag}")
