import json
import shutil

import numpy as np
import pytest

from neurosweep import UserError, load_model
from neurosweep.cohort.simulation.config import SimulateConfig
from neurosweep.cohort.simulation.heads import simulate
from neurosweep.frames import read_csv


def test_the_registered_model_answers_as_it_did_in_evaluation(trained):
    model, items = load_model(trained.root), trained.outputs().items
    for row in read_csv(trained.root / "reports/predictions.csv").to_dict("records"):
        answer = model.predict([trained.root / file for file in items.loc[items["scan"] == row["scan"], "file"]])
        assert answer.probabilities == {
            name: pytest.approx(float(row[f"p({name})"]), abs=1e-5) for name in ("AD", "CN", "MCI")
        }


def test_the_bundle_computes_what_the_engine_validated(trained):
    outputs, results = trained.outputs(), trained.results()
    inputs, cells = outputs.sweep_inputs(), results.cells_of(results.winner)
    pixels = outputs.images[inputs.rows(cells[0], "validation")["first"]]
    np.testing.assert_allclose(trained.model().forward(pixels)[0], inputs.predictions(cells).logits, atol=1e-4)


def test_the_registered_model_holds_no_pickle_and_names_nobody(trained):
    files = [path for path in trained.root.glob("mlruns/*/models/*/artifacts/**/*") if path.is_file()]
    assert {"MLmodel", "bundle.json"} <= {path.name for path in files}
    assert not [path for path in files if path.suffix in (".pkl", ".pickle", ".pt")]
    subject = trained.outputs().manifest["subject"][0]
    for secret in subject, str(trained.root):
        assert not [path for path in files if path.suffix != ".py" and secret.encode() in path.read_bytes()]


def test_a_picked_cell_goes_through_the_gate_and_back(study, cli):
    worst = [row for row in study.leaderboard() if row["cells"]][-1]
    assert study.register(worst["name"]) == 2
    report = json.loads(cli("promote", "-C", study.root, "--json", status=1).stdout)
    assert (report["verdict"] != "pass", report["champion"], report["test_uses"]) == (True, 1, 2)
    with pytest.raises(UserError, match="needs a reason"):
        study.promote(force=" ")
    with pytest.raises(UserError, match="no earlier champion"):
        study.rollback()

    assert study.promote(2, force="a drill")["promoted"]
    assert study.registry().resolve("champion").tags["forced"] == "a drill"
    assert study.model().card.name == worst["name"]
    study.promote(1)
    assert study.registry().resolve(1).refusal is None
    study.registry().set_champion(study.registry().resolve(2))
    assert study.rollback() == 1
    study.run()
    assert [study.registry().resolve(alias).number for alias in ("champion", "challenger")] == [1, 2]


def test_an_alias_moved_by_hand_past_the_gate_is_not_followed(study):
    study.register([row for row in study.leaderboard() if row["cells"]][-1]["name"])
    study.registry().client.set_registered_model_alias("tiny", "champion", "2")
    with pytest.raises(UserError, match="the gate's verdict"):
        study.model()
    assert study.rollback() == 1


def test_evaluate_leaves_out_the_people_that_the_model_has_seen(trained, tmp_path):
    # The simulator's first people are the same whatever the count, so 75 of these 90 are the study's own.
    config = SimulateConfig(**trained.params.simulate.model_dump() | {"subjects": 90})
    simulate(config, tmp_path / "cohort")
    splits = trained.outputs().items
    scores = trained.evaluate(tmp_path / "cohort")
    assert set(scores["seen_subjects"]) == set(splits.loc[splits["split"] != "test", "subject"])
    assert scores["scan"]["subjects"] == 90 - len(scores["seen_subjects"])
    assert scores["scan"]["auc"] > 0.7


def test_evaluate_knows_a_persons_other_visit_by_their_id(trained, tmp_path):
    """Other heads under the study's ids, as pixels cannot link two visits."""
    simulate(SimulateConfig(**trained.params.simulate.model_dump() | {"subjects": 20, "seed": 5}), tmp_path)
    table, seen = read_csv(tmp_path / "labels.csv"), trained.outputs().items.query("split == 'train'")
    table["subject"] = seen["subject"].unique()[table["subject"].factorize()[0]]
    table.to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(UserError, match="trained or chosen on all"):
        trained.evaluate(tmp_path)
    assert trained.evaluate(tmp_path, other_people=True)["scan"]["subjects"] == 20


def test_a_stated_prevalence_moves_the_odds_by_bayes_rule(trained):
    file = next(trained.root.glob("data/raw/MCI/*.png"))
    even, rare = (
        trained.model(prevalence={"AD": ad, "CN": 1, "MCI": 1}).predict(file).probabilities for ad in (1, 0.1)
    )
    assert rare["AD"] / rare["CN"] == pytest.approx(0.1 * even["AD"] / even["CN"])
    with pytest.raises(UserError, match="each of CN, MCI, AD"):
        trained.model(prevalence={"AD": 1})


def test_a_bundle_from_a_later_release_is_refused(trained, tmp_path):
    folder = shutil.copytree(trained.root / "models/bundle", tmp_path / "bundle")
    card = json.loads((folder / "bundle.json").read_text())
    (folder / "bundle.json").write_text(json.dumps(card | {"format": 2}))
    with pytest.raises(UserError, match="format 2"):
        load_model(folder)
