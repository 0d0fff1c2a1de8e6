"""Making a bundle from trained weights."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from neurosweep.files import write_json, write_text
from neurosweep.inference.bundle import Bundle
from neurosweep.inference.card import Card
from neurosweep.models.export import export_onnx
from neurosweep.models.network import restore
from neurosweep.models.runtime import copy_weights
from neurosweep.training.record import FOREST, WEIGHTS


def assemble(card: Card, cells: Sequence[Path], seen: Collection[str], folder: Path) -> Bundle:
    """Write the bundle whose members were trained in the folders `cells`. It has no drift reference yet."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (member, cell) in enumerate(zip(card.members, cells, strict=True)):
        file, size = folder / f"member-{number}", card.preprocess.size
        copy_weights(cell / WEIGHTS, file.with_suffix(".safetensors"), seen)
        if member.forest:
            shutil.copyfile(cell / FOREST, file.with_suffix(".skops"))
        network = restore(member.model, len(card.classes), size, (cell / WEIGHTS).read_bytes())
        export_onnx(network, size, file.with_suffix(".onnx"))
    write_json(folder / "seen.json", sorted(set(seen)))
    write_text(folder / "bundle.json", card.model_dump_json(indent=1))
    return Bundle(folder, complete=False)
