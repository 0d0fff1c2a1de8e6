"""Making a bundle from trained weights."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from safetensors.torch import load_file

from neurosweep.files import write_json, write_text
from neurosweep.inference.card import Card, Member
from neurosweep.models.export import export_onnx
from neurosweep.models.network import Network, build
from neurosweep.training.record import FOREST, WEIGHTS


def load_network(card: Card, member: Member, weights: Path) -> Network:
    network = build(member.model, len(card.classes), card.preprocess.size, load_weights=False)
    network.load_state_dict(load_file(weights))
    return network.eval()


def assemble(card: Card, cells: Sequence[Path], seen: Iterable[str], folder: Path) -> None:
    """Write the bundle whose members were trained in the folders `cells`."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (member, cell) in enumerate(zip(card.members, cells, strict=True)):
        file = folder / f"member-{number}"
        shutil.copyfile(cell / WEIGHTS, file.with_suffix(".safetensors"))
        if member.forest:
            shutil.copyfile(cell / FOREST, file.with_suffix(".skops"))
        export_onnx(load_network(card, member, cell / WEIGHTS), card.preprocess.size, file.with_suffix(".onnx"))
    write_json(folder / "seen.json", sorted(set(seen)))
    write_text(folder / "bundle.json", card.model_dump_json(indent=1))
