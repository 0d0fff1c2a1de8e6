import numpy as np
import pytest

from neurosweep.reporting import sweep_figures, tables
from neurosweep.reporting.grid_figure import heat_map

INITIALIZERS = ["glorot_normal", "glorot_uniform", "he_normal", "he_uniform"]
OPTIMIZERS = ["adam", "adagrad", "adamax", "nadam"]
PAPER = {"model": {"initializer": INITIALIZERS, "pooling": ["max", "average"]}, "train": {"optimizer": OPTIMIZERS}}
FATES = {
    "adam": ("finished", [0.6, 0.7, 0.9]),
    "adagrad": ("open", [0.2]),
    "adamax": ("open", [0.65, 0.95]),
    "nadam": ("diverged", [0.5]),
}


def shown(figure, panel):
    """A panel's colour values and texts, by the labels of their row and column."""
    plot = figure.axes[panel]
    rows = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    columns = [label.get_text() for label in plot.get_xticklabels()]
    values = plot.collections[0].get_array().filled(np.nan)
    places = {text: tuple(map(int, text.get_position())) for text in plot.texts}
    return {(rows[y], columns[x]): (values[y, x], text.get_text()) for text, (x, y) in places.items()}


def distinct(combination):
    first, second = INITIALIZERS.index(combination.model.initializer), OPTIMIZERS.index(combination.train.optimizer)
    return "finished", [0.5 + first / 10 + second / 100 + (combination.model.pooling == "average") / 1000]


def test_the_papers_grid_gives_a_table_for_each_initializer(planted):
    found = tables.paper_tables(planted(PAPER, distinct))
    assert [table.title for table in found] == [f"model.initializer: {name}" for name in INITIALIZERS]
    table = found[2]
    assert [line.labels for line in table.lines] == [[o, p] for o in OPTIMIZERS for p in ("max", "average")]
    assert dict(zip(table.numbers, table.lines[3].numbers, strict=True)) == {
        "val. accuracy": "71.10%",
        "val. loss": "0.2890",
        "val. F1": "71.10%",
        "val. AUC": "0.711",
        "epochs": "1",
        "parameters": "1,234",
        "MFLOPs": "1.0",
        "seconds": "1.5",
    }


def test_each_score_lies_under_its_own_settings(planted):
    cells = shown(heat_map(planted(PAPER, distinct)), 0)
    assert len({text for _, text in cells.values()}) == 32
    assert cells["he_normal · average", "adagrad"] == (pytest.approx(0.711), "0.711")
    assert cells["glorot_uniform · max", "nadam"] == (pytest.approx(0.63), "0.630")


def test_cut_combinations_are_compared_only_at_the_budget_that_all_had(planted):
    results = planted({"train": {"optimizer": OPTIMIZERS}}, lambda combination: FATES[combination.name])
    figure = heat_map(results)
    early, final = ({row: cell for (row, _), cell in shown(figure, panel).items()} for panel in (0, 1))
    assert [text for _, text in early.values()] == ["0.600", "0.650", "0.200*", "0.500"]
    assert {name: text for name, (value, text) in final.items() if np.isnan(value)} == {
        "adamax": "cut at 2",
        "adagrad": "cut at 1",
        "nadam": "diverged",
    }
    assert tables.marks(results) == {
        "adam": ["winner"],
        "adamax": ["cut at epoch 2"],
        "adagrad": ["cut at epoch 1", "at chance"],
        "nadam": ["diverged"],
    }
    assert tables.paper_tables(results)[0].lines[3].numbers[:4] == ["undefined"] * 4


def test_a_combination_that_an_axis_cannot_affect_fills_that_axis(planted):
    grid = {"balance": {"method": ["none", "smoteenn"], "enn_k": [3, 5]}}
    results = planted(grid, lambda c: ("finished", [0.5 + c.axes.get("balance.enn_k", 0) / 100]))
    texts = {place: text for place, (_, text) in shown(heat_map(results), 0).items()}
    assert texts["none", "enn_k=3"] == texts["none", "enn_k=5"] == "0.500"
    assert texts["smoteenn", "enn_k=5"] == "0.550"
    assert ["none", "any"] in [line.labels for line in tables.paper_tables(results)[0].lines]


def test_a_grid_without_axes_has_a_table_and_no_map(planted):
    results = planted({}, lambda _: ("finished", [0.8]))
    assert heat_map(results) is None
    assert [line.labels for table in tables.paper_tables(results) for line in table.lines] == [["sepconv"]]


def test_five_hundred_cells_all_appear_in_figures_of_a_bounded_size(planted):
    grid = {"train": {"rate": [n / 1000 for n in range(1, 251)], "batch": [8, 16]}}
    results = planted(grid, lambda c: ("finished", [0.4, 0.5 + c.train.rate + c.train.batch / 1e5]))
    figure = heat_map(results)
    assert len(np.unique(figure.axes[0].collections[0].get_array().compressed())) == 500
    assert max(figure.get_size_inches()) < 16
    lines = sweep_figures.learning_curves(results).axes[0].collections[::2]
    assert [len(each.get_segments()) for each in lines] == [499, 1]
    assert len(tables.frame(results)) == 500
    best, whole = tables.paper_tables(results)
    assert best.lines[0].labels == ["rate=0.25 batch=16"] and len(whole.lines) == 500
