"""Predictions for files and folders."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from neurosweep.cohort.sources import find_items, find_scans
from neurosweep.errors import UserError
from neurosweep.imaging.read import read_image
from neurosweep.inference.bundle import Bundle, Prediction
from neurosweep.progress import progress


def predict_paths(
    bundle: Bundle, paths: Sequence[Path], *, by_scan: bool = False, explain: Path | None = None
) -> list[dict[str, Any]]:
    """An answer for each picture or volume or, with `by_scan`, for each set of slices that belong together."""
    sequence = bundle.card.sequence
    with ExitStack() as opened:
        scans: list[list[Path]] = []
        for path in paths:
            if by_scan:
                scans += opened.enter_context(find_scans(path, sequence))
            else:
                scans += [[item] for item in opened.enter_context(find_items(path, sequence))]
        if by_scan and all(path.is_file() for path in paths) and len(scans) == len(paths):
            scans = [list(paths)]
        answers: list[dict[str, Any]] = []
        problems = []
        for files in progress(scans, "predicting", unit="scans"):
            try:
                prediction = bundle.predict([read_image(file, sequence=sequence) for file in files])
            except UserError as error:
                problems.append(str(error) if files[0].name in str(error) else f"{files[0]}: {error}")
                continue
            answer: dict[str, Any] = {"path": str(files[0]), "label": prediction.label}
            answer |= {"probabilities": prediction.probabilities, "slices": len(prediction.slices)}
            if explain:
                answer["overlays"] = _overlays(bundle, prediction, explain / f"{len(answers):04}-{files[0].stem}")
            answers.append(answer)
    if problems:
        raise UserError("\n".join(problems))
    return answers


def _overlays(bundle: Bundle, prediction: Prediction, stem: Path) -> list[str]:
    from neurosweep.inference.explain import explain, overlay

    stem.parent.mkdir(parents=True, exist_ok=True)
    heats = explain(bundle, prediction.slices, bundle.card.classes.index(prediction.label), None)
    files = [f"{stem}-{number}.png" for number in range(len(heats))]
    for file, pixels, heat in zip(files, prediction.slices, heats, strict=True):
        overlay(pixels, heat).save(file)
    return files
