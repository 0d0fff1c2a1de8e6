"""Predictions for files and folders."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neurosweep.cohort.scans import find_scans
from neurosweep.errors import UserError
from neurosweep.files import readable
from neurosweep.inference.bundle import Bundle, Prediction
from neurosweep.parallel import in_parallel


def predict_paths(
    bundle: Bundle, paths: Sequence[Path], *, by_scan: bool = False, explain: Path | None = None
) -> list[dict[str, Any]]:
    """An answer for each picture or volume or, with `by_scan`, for each set of slices that belong together."""

    def answer(number: int) -> dict[str, Any] | str:
        """Or what is wrong with the scan."""
        scan = scans[number]
        shown = Path(readable(scan.shown))
        try:
            prediction = bundle.predict(scan.files)
        except UserError as error:
            return error.about(shown)
        fields: dict[str, Any] = {
            "path": str(shown),
            "label": prediction.label,
            "probabilities": prediction.probabilities,
            "slices": len(prediction.slices),
            "unlike_training": bool(prediction.warnings),
            "warnings": prediction.warnings + [scan.doubt] * bool(scan.doubt),
        }
        if explain:
            fields["overlays"] = _overlays(bundle, prediction, explain / f"{number:04}-{shown.stem}")
        return fields

    with find_scans(paths, bundle.card.sequence, group=by_scan) as scans:
        results = list(in_parallel(answer, range(len(scans)), "Predicting", "scans"))
    if problems := [each for each in results if isinstance(each, str)]:
        raise UserError("\n".join(problems))
    return [each for each in results if isinstance(each, dict)]


def _overlays(bundle: Bundle, prediction: Prediction, stem: Path) -> list[str]:
    from neurosweep.inference.explain import explain, overlay

    stem.parent.mkdir(parents=True, exist_ok=True)
    heats = explain(bundle, prediction.slices, bundle.card.classes.index(prediction.label), None)
    files = [f"{stem}-{number}.png" for number in range(len(heats))]
    for file, pixels, heat in zip(files, prediction.slices, heats, strict=True):
        overlay(pixels, heat).save(file)
    return files
