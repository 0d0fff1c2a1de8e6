"""Predictions for files and folders."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from neurosweep.cohort.items import PICTURES
from neurosweep.cohort.sources import find_items, find_scans, unpacked
from neurosweep.errors import UserError
from neurosweep.inference.bundle import Bundle, Prediction
from neurosweep.parallel import in_parallel


def predict_paths(
    bundle: Bundle, paths: Sequence[Path], *, by_scan: bool = False, explain: Path | None = None
) -> list[dict[str, Any]]:
    """An answer for each picture or volume or, with `by_scan`, for each set of slices that belong together."""

    def answer(number: int) -> dict[str, Any] | str:
        """Or what is wrong with the scan."""
        shown, files = scans[number]
        try:
            prediction = bundle.predict(files)
        except UserError as error:
            return error.about(shown)
        fields: dict[str, Any] = {
            "path": str(shown),
            "label": prediction.label,
            "probabilities": prediction.probabilities,
            "slices": len(prediction.slices),
            "unlike_training": bool(prediction.warnings),
            "warnings": prediction.warnings,
        }
        if explain:
            fields["overlays"] = _overlays(bundle, prediction, explain / f"{number:04}-{shown.stem}")
        return fields

    with ExitStack() as opened:
        if by_scan and all(path.is_file() and path.name.lower().endswith(PICTURES) for path in paths):
            scans = [(paths[0], list(paths))]
        else:
            scans = [scan for path in paths for scan in opened.enter_context(_scans(bundle, path, by_scan))]
        results = list(in_parallel(answer, range(len(scans)), "Predicting", "scans"))
    if problems := [each for each in results if isinstance(each, str)]:
        raise UserError("\n".join(problems))
    return [each for each in results if isinstance(each, dict)]


@contextmanager
def _scans(bundle: Bundle, path: Path, by_scan: bool) -> Iterator[list[tuple[Path, list[Path]]]]:
    """Each scan's files, with the first one's path as the user would write it, also inside an archive."""
    with unpacked(path) as folder, (find_scans if by_scan else find_items)(folder, bundle.card.sequence) as found:
        scans = [files if isinstance(files, list) else [files] for files in found]
        yield [(path / files[0].relative_to(folder), files) for files in scans]


def _overlays(bundle: Bundle, prediction: Prediction, stem: Path) -> list[str]:
    from neurosweep.inference.explain import explain, overlay

    stem.parent.mkdir(parents=True, exist_ok=True)
    heats = explain(bundle, prediction.slices, bundle.card.classes.index(prediction.label), None)
    files = [f"{stem}-{number}.png" for number in range(len(heats))]
    for file, pixels, heat in zip(files, prediction.slices, heats, strict=True):
        overlay(pixels, heat).save(file)
    return files
