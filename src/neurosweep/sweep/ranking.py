"""From cells to the rows of the leaderboard, in order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from neurosweep.evaluation.metrics import METRICS
from neurosweep.sweep.grid import BASELINE
from neurosweep.sweep.results import Candidate, Cell, Metrics
from neurosweep.training.schedule import merit

_WORST_FIRST = ("failed", "diverged", "cut", "finished")


def mean_metrics(scores: Sequence[Mapping[str, float | None]], prefix: str = "") -> Metrics:
    """Each metric's mean over the scores in which it is defined."""
    values = {name: [v for score in scores if (v := score[prefix + name]) is not None] for name in METRICS}
    return {name: fmean(found) if found else None for name, found in values.items()}


def by_name(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    """The cells of each combination."""
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.combination.name].append(cell)
    return dict(groups)


def candidate(cells: Sequence[Cell]) -> Candidate:
    """The row of one combination. It has no score if any of its cells broke."""
    combination = cells[0].combination
    status = min((cell.status for cell in cells), key=_WORST_FIRST.index)
    return Candidate(
        name=combination.name,
        kind="baseline" if combination.name.startswith(BASELINE.name) else "combination",
        axes=combination.axes,
        cells=[cell.key for cell in cells],
        status=status,
        error=max(cell.record.error for cell in cells),
        at_chance=all(cell.record.at_chance for cell in cells),
        epochs=max(len(cell.record.history) for cell in cells),
        seconds=sum(epoch.seconds for cell in cells for epoch in cell.record.history),
        validation=mean_metrics([cell.kept for cell in cells], "val.") if status in ("cut", "finished") else {},
    )


def ranked(rows: Iterable[Candidate], metric: str, *, by_budget: bool = True) -> list[Candidate]:
    """Best first. With `by_budget`, a row that was cut ranks below all that went further, whatever its score."""

    def key(row: Candidate) -> tuple[object, ...]:
        if not row.validation:
            return (False,)
        distance = (row.status == "finished", row.epochs * (row.status == "cut")) if by_budget else ()
        return True, distance, merit({f"val.{name}": value for name, value in row.validation.items()}, metric)

    return sorted(rows, key=key, reverse=True)
