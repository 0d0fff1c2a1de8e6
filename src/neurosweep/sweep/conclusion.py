"""What a finished sweep shows: the ranking, the winner, and the effects of the axes."""

from collections.abc import Mapping, Sequence

import pandas as pd

from neurosweep.cohort.confounds import available
from neurosweep.evaluation import covariates
from neurosweep.evaluation.effects import Outcome, effects
from neurosweep.evaluation.metrics import score
from neurosweep.models.config import ModelConfig
from neurosweep.sweep.choice import choose
from neurosweep.sweep.ranking import by_name, candidate, mean_metrics, ranked
from neurosweep.sweep.results import Candidate, Cell, Results
from neurosweep.sweep.rounds import Rounds


def conclude(
    results: Results, rounds: Rounds, costs: Mapping[ModelConfig, tuple[int, int]], items: pd.DataFrame
) -> Results:
    """The results with their leaderboard, winner and effects filled in."""
    inputs, groups = rounds.inputs, by_name(results.cells)
    rows = ranked((candidate(cells) for cells in groups.values()), results.metric)
    for row in rows:
        cells = groups[row.name]
        row.parameters, row.flops = costs.get(cells[0].combination.model, (None, None))
        if results.leaky and row.validation:
            row.test = mean_metrics([score(inputs.predictions([cell], "test")) for cell in cells])

    top = [row for row in rows if row.status == "finished"][: rounds.config.ensemble]
    if len(top) > 1:
        members = [cell for row in top for cell in groups[row.name]]
        ensemble = Candidate(
            name=f"ensemble of {len(top)}",
            kind="ensemble",
            axes={"members": [row.name for row in top]},
            cells=[cell.key for cell in members],
            epochs=max(row.epochs for row in top),
            validation=mean_metrics([score(fold.by_scan()) for fold in inputs.by_fold(members)]),
        )
        rows.append(ensemble)
    rows = ranked(rows + ([] if results.leaky else _covariates(items, results.classes)), results.metric)
    concluded = results.model_copy(update={"candidates": rows})
    if finished := [row for row in rows if row.status == "finished" and row.cells]:
        winner = choose(
            finished, lambda row: [p.by_scan() for p in inputs.by_fold(concluded.cells_of(row.name))], results.metric
        )
        concluded.winner, concluded.candidates = winner.name, [winner, *(row for row in rows if row is not winner)]
    if results.cells[0].part is None:
        _add_effects(concluded, rounds)
    return concluded


def _add_effects(results: Results, rounds: Rounds) -> None:
    """Effects come from the first round, in which all had one budget."""
    groups = by_name(
        [cell for cell in rounds.first_round if cell.combination.name in rounds.names and cell.part is None]
    )
    # Under the paper protocol each balancer has validation rows of its own, so they cannot be paired.
    if len(groups) < 2 or (results.leaky and any(axis.startswith("balance.") for axis in results.axes)):
        return

    def outcomes(groups: Sequence[list[Cell]]) -> list[Outcome]:
        return [
            Outcome(
                {axis: values[0] for axis, values in results.axes.items()} | cells[0].combination.axes,
                [
                    [fold.by_scan() for fold in rounds.inputs.by_fold([cell for cell in cells if cell.seed == seed])]
                    for seed in rounds.config.seeds
                    if candidate(cells).validation
                ],
            )
            for cells in groups
        ]

    found = effects(outcomes(list(groups.values())), results.metric)
    results.effects = found | {"epochs": rounds.budgets[0], "names": list(groups)}


def _covariates(items: pd.DataFrame, classes: list[str]) -> list[Candidate]:
    """A model that sees no image. It is there to be beaten, and cannot be served."""
    scans = items[items["split"].isin(["train", "validation"])].drop_duplicates("scan")
    folds = sorted(set(scans["fold"]) - {-1})
    found = [covariates.baseline(scans[scans["fold"] != f], scans[scans["fold"] == f], classes) for f in folds]
    scores = [score(each) for each in found if each is not None]
    name = f"{', '.join(available(scans))} alone"
    return [Candidate(name=name, kind="covariates", validation=mean_metrics(scores))] if scores else []
