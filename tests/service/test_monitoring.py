import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from neurosweep.inference.drift.reference import Reference
from neurosweep.service import monitor
from neurosweep.service.config import ServeConfig
from neurosweep.service.database import Database
from neurosweep.service.monitor import Monitor


def dimmed(pixels):
    return 0.7 * pixels


def send(client, scans, form, *change):
    for scan in scans:
        client.post("/predict", files=form(scan, *change)).raise_for_status()
    return client.get("/status").json()["drift"]


def test_too_few_then_steady_then_drift_and_a_restart_changes_nothing(connect, scans, form):
    client = connect()
    assert send(client, scans[:19], form)["state"] == "too_few_scans"
    assert send(client, scans[:19], form)["scans"] == 19
    assert send(connect(), scans[19:20], form)["state"] == "steady"
    drift = send(client, scans[20:40], form, dimmed)
    assert drift["drift"] is True
    assert any(sentence.startswith("The head's mean intensity fell") for sentence in drift["sentences"])
    assert "tilt" not in [signal["name"] for signal in drift["signals"]]
    restarted = connect()
    assert restarted.get("/status").json()["drift"] == drift
    assert 'neurosweep_drift_moved{direction="down",signal="brightness"} 1.0' in restarted.get("/metrics").text


def test_scans_that_the_model_has_seen_are_not_tested_for_drift(client, study, form):
    items = study.outputs().items
    seen, new = (items.loc[(items["split"] == "test") == tested, "scan"].nunique() for tested in (False, True))
    scans = [[study.root / file for file in rows["file"]] for _, rows in items.groupby("scan")]
    assert send(client, scans, form)["scans"] == new
    found = study.drift(study.root / "data/raw")
    assert (found["drift"], found["scans"], found["seen_scans"]) == (False, new, seen)


def test_slices_count_only_as_scans_with_an_id(client, scans, form, monkeypatch):
    monkeypatch.setattr(monitor, "SETTLE_SECONDS", 0)
    assert send(client, [scan[:1] for scan in scans[:25]], form)["scans"] == 0
    assert "neurosweep_lone_slices_total 25.0" in client.get("/metrics").text
    client.post("/predict?scan_id=a", files=form(scans[0][:1]))
    client.post("/predict", files=form(scans[0][1:]), data={"scan_id": "a"})
    assert client.get("/status").json()["drift"]["scans"] == 1
    send(client, scans[:1], form)
    stored = [json.loads(row) for (row,) in client.service.database("SELECT signals FROM scans")]
    assert stored[0] == pytest.approx(stored[-1], abs=1e-4)


def test_a_site_can_record_its_own_baseline(client, scans, form):
    assert send(client, scans[:20], form, dimmed)["state"] == "drift"
    assert "at least 30 scans" in client.post("/baseline").json()["detail"]
    send(client, scans[20:40], form, dimmed)
    status = client.post("/baseline").json()
    assert (status["site_baseline"], status["drift"]["scans"], status["drift"]["reference_scans"]) == (True, 0, 40)
    assert send(client, scans[40:], form, dimmed)["state"] == "steady"
    assert client.delete("/baseline").json()["site_baseline"] is False
    assert send(client, scans[40:], form, dimmed)["state"] == "drift"


def test_labels_give_live_accuracy(client, scans, form):
    answers = [client.post("/predict", files=form(scan)).json() for scan in scans[:30]]
    truth, predicted = [scan[0].parent.name for scan in scans[:30]], [answer["label"] for answer in answers]
    client.post("/labels", json={"id": answers[0]["id"], "label": "AD"})
    for answer, label in zip(answers, truth, strict=True):
        assert client.post("/labels", json={"id": answer["id"], "label": label}).status_code == 204
    scores = {
        "accuracy": accuracy_score(truth, predicted),
        "balanced_accuracy": balanced_accuracy_score(truth, predicted),
    }
    assert client.get("/status").json()["accuracy"] == {"scan": pytest.approx(scores | {"labelled": 30})}
    assert client.post("/labels", json={"id": "unknown", "label": "AD"}).status_code == 404
    assert client.post("/labels", json={"id": answers[0]["id"], "label": "ad"}).status_code == 422


def test_answers_go_on_when_the_state_cannot_be_written(client, scans, form):
    client.service.database("PRAGMA query_only = ON")
    assert client.post("/predict", files=form(scans[0])).status_code == 200
    assert "neurosweep_state_errors_total 0.0" not in client.get("/metrics").text


class Site:
    """A monitor on one normal signal, with a clock that moves as scans arrive."""

    def __init__(self, folder, per_day):
        self.rng, self.now, self.gap = np.random.default_rng(0), 0.0, 86400 / per_day
        self.reference = Reference({"x": self.rng.normal(size=80), "slices": np.ones(80)}, None, None, "first")
        self.monitor = Monitor(Database(folder / "state.db"), ServeConfig(folder), lambda: self.now)

    def arrive(self, count, shift=0):
        for _ in range(count):
            self.now += self.gap
            self.monitor.add(self.reference, {"x": self.rng.normal(shift), "slices": 1}, None)
        return self.monitor.look(self.reference)


@pytest.mark.parametrize("per_day", [10, 10_000])
def test_the_false_alarms_allowed_follow_the_time_and_not_the_traffic(tmp_path, per_day):
    site = Site(tmp_path, per_day)
    looks = [site.arrive(10) for _ in range(60)]
    windows = 1 if per_day == 10 else 2
    years = site.now / 86400 / 365
    assert windows * sum(look.level for look in looks[2:]) <= years + 7 / 365
    assert windows * looks[-1].level == pytest.approx(10 / per_day / 365, rel=0.01)
    assert not any(look.drift for look in looks)
    assert site.arrive(20, shift=3).drift


def test_a_busy_site_finds_a_slight_shift_in_the_last_hour(tmp_path):
    site = Site(tmp_path, 10_000)
    for _ in range(40):
        site.arrive(10)
    found = site.arrive(420, shift=0.9)
    assert (found.state, found.scans) == ("drift", 417)


def test_windows_start_again_on_a_new_version(tmp_path):
    site = Site(tmp_path, 10)
    assert site.arrive(20, shift=3).drift
    site.reference = replace(site.reference, key="second")
    assert (site.arrive(3).state, site.arrive(0).scans) == ("too_few_scans", 3)


def test_the_drift_command(study, scans, cli, tmp_path):
    for folder, change in ("same", lambda pixels: pixels), ("dim", dimmed), ("few", dimmed):
        (tmp_path / folder).mkdir()
        for person, scan in enumerate(scans[: 5 if folder == "few" else 40]):
            for number, file in enumerate(scan):
                pixels = np.uint8(change(np.asarray(Image.open(file), float)))
                Image.fromarray(pixels).save(tmp_path / folder / f"sub-{person:03}_T1w_slice{number}.png")
    (tmp_path / "same" / "sub-999_T1w_slice0.png").write_bytes(b"\x89PNG cut short")
    shutil.copy(scans[50][0], tmp_path / "same" / "sub-050_T1w_slice0.png")
    same = study.drift(tmp_path / "same")
    assert (same["drift"], same["scans"], same["lone_slices"], len(same["left_out"])) == (False, 40, 1, 1)
    assert (study.drift(tmp_path / "few")["drift"], study.drift(tmp_path / "few")["state"]) == (None, "too_few_scans")

    dim = json.loads(cli("drift", tmp_path / "dim", "-C", study.root, "--json", status=1).stdout)
    brightness = next(signal for signal in dim["signals"] if signal["name"] == "brightness")
    assert (dim["drift"], brightness["direction"]) == (True, "down")
    assert brightness["current"] / brightness["reference"] == pytest.approx(0.7, abs=0.07)
    assert Image.open(dim["figure"]).format == "PNG"

    study.drift(tmp_path / "dim", record_baseline=True)
    assert [study.drift(tmp_path / folder)["drift"] for folder in ("dim", "same")] == [False, True]
