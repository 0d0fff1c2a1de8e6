"""Answers for the scans in files and folders."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict, TypeVar

from neurosweep.cohort.scans import FoundScan, find_scans
from neurosweep.errors import UserError
from neurosweep.files import readable
from neurosweep.inference.bundle import Bundle, Prediction
from neurosweep.parallel import in_parallel

T = TypeVar("T")


class Answer(TypedDict):
    """An entry of `predict --json`."""

    path: str
    label: str
    probabilities: dict[str, float]
    slices: int
    unlike_training: bool
    warnings: list[str]
    overlays: NotRequired[list[str]]


def predict_each(
    bundle: Bundle, scans: Sequence[FoundScan], keep: Callable[[int, Prediction], T], cache: Path | None = None
) -> tuple[list[T], list[str]]:
    """On every core: what `keep` takes from each scan's number and answer, and why the other scans have none."""

    def answer(number: int) -> T | UserError:
        try:
            return keep(number, bundle.predict(scans[number].files, cache))
        except UserError as error:
            return error

    results = list(in_parallel(answer, range(len(scans)), "Predicting", "scans"))
    problems = [str(each) for each in results if isinstance(each, UserError)]
    return [each for each in results if not isinstance(each, UserError)], problems


def predict_paths(
    bundle: Bundle, paths: Sequence[Path], *, by_scan: bool = False, explain: Path | None = None
) -> list[Answer]:
    """An answer for each picture or volume or, with `by_scan`, for each set of slices that belong together."""

    def keep(number: int, found: Prediction) -> Answer:
        scan = scans[number]
        answer = Answer(
            path=readable(scan.shown),
            label=found.label,
            probabilities=found.probabilities,
            slices=len(found.slices),
            unlike_training=bool(found.warnings),
            warnings=found.warnings + [scan.doubt] * bool(scan.doubt),
        )
        if explain:
            answer["overlays"] = _overlays(bundle, found, explain / f"{number:04}-{readable(scan.shown.stem)}")
        return answer

    with find_scans(paths, bundle.card.sequence, group=by_scan) as scans:
        answers, problems = predict_each(bundle, scans, keep)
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
