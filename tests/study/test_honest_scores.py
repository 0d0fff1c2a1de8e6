import json
import shutil

import numpy as np
import pytest
from PIL import Image

from neurosweep import Study, UserError
from neurosweep.cohort.identity.exposure import seen_subjects
from neurosweep.cohort.simulation.config import SimulateConfig
from neurosweep.cohort.simulation.heads import simulate
from neurosweep.frames import read_csv
from neurosweep.imaging.image import Image as Slice
from neurosweep.imaging.read import read_image
from neurosweep.inference.drift.outline import Outline
from neurosweep.models.runtime import seen_by
from neurosweep.tracking.runs import Mirror
from neurosweep.workspace.params_file import from_recipe, recipes

LINEAR = {"model": {"architecture": "pixels"}, "train": {"epochs": 0, "head": "logistic"}, "sweep": {"baseline": False}}


def test_nested_cross_validation_tests_everybody_and_meets_a_champion_on_fair_terms(study):
    champion_s_test = set(study.outputs().items.query("split == 'test'")["subject"])
    study.run(changes=LINEAR | {"train.penalty": [0.1, 10], "split.test_part": "all"})
    results, outputs = study.results(), study.outputs()
    scan = json.loads((study.root / "reports/metrics.json").read_text())["test"]["scan"]
    predicted = read_csv(study.root / "reports/predictions.csv")
    assert sorted(predicted["subject"]) == sorted(set(outputs.items["subject"]))
    assert scan["intervals"]["auc"][0] < scan["auc"] < scan["intervals"]["auc"][1]
    assert scan["spread"]["auc"] == pytest.approx(np.std([part["auc"] for part in scan["parts"]], ddof=1))
    assert [part["winner"] for part in scan["parts"]] == [part.winner for part in results.parts]

    inputs = outputs.sweep_inputs()
    for part, own in zip(outputs.parts, results.parts, strict=True):
        tested = set(part.items.query("split == 'test'")["subject"])
        for job in map(inputs.job, own.cells):
            assert not tested & set(outputs.slices["subject"][[*job.plan["first"], *job.plan["second"]]])
    mirror = Mirror(study.root, "tiny")
    assert len(mirror.client.search_runs([mirror.experiment], f"tags.sweep = '{results.key}'")) == 1 + 2 * 6

    # The champion has seen all but its own test people. Once it is nested too, everybody counts.
    findings = study.promote(2, force="to compare two nested models")["findings"]
    assert [finding["numbers"]["subjects"] for finding in (findings[0], findings[-1])] == [75, len(champion_s_test)]
    assert study.register(results.cells_of(study.leaderboard()[1]["name"])[0].name) == 3
    assert study.promote(3)["findings"][-1]["numbers"]["subjects"] == 75
    with pytest.raises(UserError, match="belongs to an outer part"):
        study.register(results.parts[0].cells[0].name)


def test_people_whom_the_starting_weights_have_seen_never_test(trained, tmp_path):
    """In another study, of the same scans at another size and under other names."""
    items = trained.outputs().items
    for row in items.itertuples():
        file = tmp_path / "scans" / row.label / f"{row.subject.replace('sub-', 'sub-x')}_{row.Index}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.open(trained.root / row.file).resize((96, 96), Image.Resampling.BICUBIC).save(file, quality=90)
    (cell,) = trained.results().cells_of(next(r["name"] for r in trained.leaderboard() if r["kind"] == "combination"))
    weights = shutil.copy(trained.root / ".neurosweep/cells" / cell.key / "weights.safetensors", tmp_path)
    model = cell.combination.model.model_dump() | {"weights": str(weights)}
    changes = {"preprocess.size": 32, "model": model, "train": {"epochs": 1}, "sweep": {"baseline": False}}
    other = Study.init(tmp_path / "other", tmp_path / "scans", None, "quick", changes | {"split.test": 0.6}, git=False)
    other.run()
    tested = {name.replace("x", "") for name in read_csv(other.root / "reports/predictions.csv")["subject"]}
    assert tested and tested <= set(items.query("split == 'test'")["subject"])
    assert other.promote()["findings"][0]["numbers"]["subjects"] == len(tested)
    passed_on = seen_by(other.root / "models/bundle/member-0.safetensors")
    assert seen_subjects(items, passed_on) == set(items["subject"]) - tested


def test_weights_that_do_not_say_whom_they_have_seen_are_marked(study):
    import torch

    from neurosweep.models.network import build
    from neurosweep.promotion.bundling import make_bundle
    from neurosweep.promotion.judging import _findings
    from neurosweep.stages import sweep
    from neurosweep.workspace.params_file import change_params

    torch.save(build(study.params.combinations[0].model, 3, (32, 32)).state_dict(), study.root / "found.pth")
    model = {"architecture": "lenet", "weights": str(study.root / "found.pth")}
    change_params(study.root / "params.yaml", LINEAR | {"model": model})
    results, outputs = sweep.run(study.outputs()), study.outputs()
    bundle, _ = make_bundle(outputs, "a", results.winning_cells, outputs.sweep_inputs(), study.root / "bundle")
    assert results.unknown_weights and bundle.card.unknown_weights
    last = _findings(outputs, bundle, None)[-1]
    assert (last.outcome, last.sentence[:25]) == ("inconclusive", "Weights of unknown origin")


def test_evaluate_finds_seen_people_by_other_slices_and_translates_classes(trained, tmp_path, cli):
    # Four slices reach one further each way than the study's two. Only those outer ones are kept.
    simulate(SimulateConfig(**trained.params.simulate.model_dump() | {"subjects": 90, "slices": 4}), tmp_path / "all")
    for number, file in enumerate(sorted(tmp_path.glob("all/*/*-0[14].png"))):
        target = tmp_path / "new" / f"x{file.parent.name}" / f"{number}.jpg"
        target.parent.mkdir(parents=True, exist_ok=True)
        Image.open(file).save(target, quality=95)
    with pytest.raises(UserError, match="--map 'xAD="):
        trained.evaluate(tmp_path / "new")
    names = [part for name in ("AD", "CN", "MCI") for part in ("--map", f"x{name}={name}")]
    found = json.loads(cli("evaluate", tmp_path / "new", *names, "-C", trained.root, "--json").stdout)
    unseen = 90 - trained.outputs().items.query("split != 'test'")["subject"].nunique()
    # A look-alike may be left out too, which costs a test person and inflates nothing.
    assert 2 * (unseen - 2) <= found["slice"]["rows"] <= 2 * unseen
    assert found["unchecked"] is None


def test_evaluate_says_when_the_pixels_cannot_be_checked(study, tmp_path, caplog):
    simulate(SimulateConfig(**study.params.simulate.model_dump() | {"subjects": 9, "seed": 3}), tmp_path / "new")
    shutil.rmtree(study.root / "data/raw")
    assert "no longer has the scans" in study.evaluate(tmp_path / "new")["unchecked"]
    assert "could not show" in caplog.text


@pytest.mark.parametrize("gain", [0.5, 0.7, 1.25, 1.5])
def test_the_champion_keeps_its_answers_when_the_gain_changes(trained, gain):
    model, kept = trained.model(), []
    for _, files in trained.outputs().items.groupby("scan")["file"]:
        images = [read_image(trained.root / file) for file in files]
        changed = [Slice(np.rint(image.values * gain * 255).clip(0, 255) / np.float32(255)) for image in images]
        kept.append(model.predict(changed).label == model.predict(images).label)
    assert np.mean(kept) >= 0.95


def test_a_model_that_does_not_normalise_flags_a_change_of_gain(trained):
    slices = np.array([np.asarray(Image.open(trained.root / file)) for file in trained.outputs().items["file"]])
    outline = Outline.fit(slices[::3])
    outline = outline.bounded(outline.measure(slices[1::3]))
    for gain, least, most in (1, 0, 0.05), (0.6, 0.95, 1):
        flagged = [bool(outline.warnings(row[None])) for row in outline.measure(np.uint8(slices[2::3] * gain))]
        assert least <= np.mean(flagged) <= most


def test_new_studies_normalise_and_remove_nobody_but_the_papers_stay_as_published():
    found = {name: from_recipe(name) for name in recipes()}
    assert {name for name, params in found.items() if params.preprocess.normalize} == {"quick", "best"}
    methods = {name: found[name].balance["method"] for name in ("quick", "sepconv", "sepconv-pick", "altpool")}
    assert methods == {"quick": "smote"} | dict.fromkeys(("sepconv", "sepconv-pick", "altpool"), "smoteenn")


def test_without_a_gpu_init_picks_a_recipe_that_ends_in_minutes(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert Study.init(tmp_path / "new", git=False).params.preprocess.size == from_recipe("quick").preprocess.size
    assert "no GPU, so the recipe is quick" in caplog.text
