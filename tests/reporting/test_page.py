import base64
import copy
import csv
import json
import os
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from neurosweep.evaluation.predictions import Predictions
from neurosweep.evaluation.summary import summarize
from neurosweep.frames import read_csv
from neurosweep.inference import explain
from neurosweep.reporting import galleries
from neurosweep.reporting.page import write_report

ODD = r"=$\x$<u>&_%健"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self.pieces).split())
        self.verdict = self.text.partition("Who is who comes from")[0]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)

    def figure_texts(self, description):
        (source,) = (found["src"] for tag, found in self.tags if found.get("alt", "").startswith(description))
        return [text.strip() for text in ElementTree.fromstring(base64.b64decode(source.partition(",")[2])).itertext()]


def written(findings, folder):
    write_report(findings, folder / "index.html", folder / "figures")
    return Page(folder / "index.html")


def with_card(findings, **changes):
    bundle = copy.copy(findings.bundle)
    bundle.card = bundle.card.model_copy(update=changes)
    return replace(findings, bundle=bundle)


def with_test(findings, slices):
    test = {"scan": slices.by_scan(), "slice": slices}
    summary = {unit: summarize(found, findings.results.classes) for unit, found in test.items()}
    return replace(findings, test=test, summary=summary)


def test_the_verdict_comes_first_with_the_stored_scores(trained):
    page, results = Page(trained.root / "reports/index.html"), trained.results()
    scan = trained.evaluation()["test"]["scan"]
    low, high = scan["intervals"]["auc"]
    assert f"{results.winner} wins, and is above chance" in page.verdict
    assert (
        f"Test AUC per scan{', adjusted' * ('raw' in scan)} {scan['auc']:.3f} 95% interval {low:.2f} to {high:.2f}"
        in page.verdict
    )
    for row in results.candidates:
        if row.kind in ("baseline", "covariates"):
            assert f"{row.name}{row.validation['auc']:.3f}" in page.verdict
    assert "Simulated data" in page.verdict
    assert "Leaky" not in page.text
    assert page.text.count("not a medical device") == 1
    assert results.params["data.hash"] in page.text and results.params["code.version"] in page.text


def test_a_browser_shows_every_picture_and_fetches_nothing(trained):
    from playwright.sync_api import sync_playwright

    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    address, requests, complaints = (trained.root / "reports/index.html").as_uri(), [], []
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(offline=True, viewport={"width": 400, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert len(widths) > 10 and all(widths)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert not complaints


def test_the_same_findings_give_the_same_bytes(findings, tmp_path):
    import matplotlib

    written(findings, tmp_path / "first")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        written(findings, tmp_path / "second")
    first, second = ({f.name: f.read_bytes() for f in (tmp_path / n).rglob("*.*")} for n in ("first", "second"))
    assert {"index.html", "grid.png", "grid.tex", "explanation-1-MCI.png"} < first.keys()
    assert first == second


def test_the_winners_run_has_an_overlay_for_each_class(trained):
    stored = {path.name for path in trained.root.glob("mlruns/*/*/artifacts/figures/*")}
    assert {"explanation-0-CN.png", "explanation-1-MCI.png", "explanation-2-AD.png", "roc.png", "grid.csv"} < stored


def test_users_names_stay_text(findings, planted, tmp_path):
    def renamed(value):
        return json.loads(json.dumps(value).replace('"AD"', json.dumps(ODD)))

    results = planted(
        {"train": {"optimizer": ["adam", "nadam"]}, "balance": {"method": "smote"}}, lambda _: ("finished", [0.8])
    )
    results.classes, results.axes = renamed(results.classes), {"train.optimizer": ["adam", ODD]}
    results.candidates[1].name, results.candidates[1].axes = ODD, {"train.optimizer": ODD}
    odd = replace(
        with_card(findings, classes=results.classes),
        results=results,
        summary=renamed(findings.summary),
        balance=renamed(findings.balance),
        cohort=findings.cohort.model_copy(update={"left_out": [{"path": "<script>.png", "reason": "unreadable"}]}),
        slices=findings.slices.assign(path="<u>.png", flag="a small mask"),
    )
    page = written(odd, tmp_path)
    assert not {"u", "script"} & {tag for tag, _ in page.tags}
    assert all(text in page.text for text in (ODD, "<script>.png: unreadable", "<u>.png: a small mask"))
    assert all(ODD in page.figure_texts(name) for name in ("Images and people", "Heat map", "Confusion"))
    with (tmp_path / "figures/grid.csv").open(encoding="utf-8") as file:
        assert list(csv.DictReader(file))[1]["name"] == f"'{ODD}"
    latex = (tmp_path / "figures/grid.tex").read_text(encoding="utf-8")
    assert r"{}=\$\textbackslash{}x\$\textless{}u\textgreater{}\&\_\%健 & 80.00\% & 0.2000" in latex
    assert (tmp_path / "figures/explanation-0-x-u.png").exists()


def test_a_leaky_score_is_never_shown_as_sound(findings, tmp_path):
    rows = [row.model_copy(update={"test": {"accuracy": 0.9912}}) for row in findings.results.candidates]
    results = findings.results.model_copy(update={"leaky": True, "subject_level": False, "candidates": rows})
    page = written(replace(findings, results=results), tmp_path)
    assert page.verdict.index("Leaky protocol") < page.verdict.index("wins, on a test that leaks")
    assert "is above chance" not in page.text and "per scan" not in page.text
    assert "99.12%" in page.text
    assert "Leaky protocol" in (tmp_path / "figures/grid.tex").read_text(encoding="utf-8")
    assert set(read_csv(tmp_path / "figures/grid.csv")["test.accuracy"]) == {"0.9912"}


def test_a_model_at_chance_with_weak_subjects_and_a_class_apart(findings, tmp_path):
    measured = findings.test["slice"].labels < 2
    slices = findings.test["slice"].take(measured)
    always_cn = Predictions(np.tile([1, 0, 0], (len(slices), 1)), slices.labels, slices.scans, slices.subjects)
    changed = replace(
        with_test(with_card(findings, unmeasured_classes={"AD": "AD has 2 people."}), always_cn),
        test_rows=findings.test_rows[measured],
        results=findings.results.model_copy(update={"subject_level": False}),
    )
    page = written(changed, tmp_path)
    for claim in "may be inflated", "presumed people", "but is not above chance", "AD has 2 people", "no case of MCI":
        assert claim in page.verdict
    assert "AD apart 0" + " undefined" * 5 in page.text
    assert sorted(path.name for path in tmp_path.glob("figures/explanation*")) == [
        "explanation-0-CN.png",
        "explanation-1-MCI.png",
    ]


def test_the_worst_mistakes_come_first_each_by_its_most_wrong_slice(findings):
    slices = findings.test["slice"]
    logits = 3 * np.eye(3)[slices.labels]
    mild, worst = (np.flatnonzero(slices.scans == scan) for scan in np.unique(slices.scans)[[0, 3]])
    logits[mild] *= [[-1], [-0.5]]
    logits[worst] *= [[-1], [-2]]
    found = galleries.mistakes(with_test(findings, replace(slices, logits=logits)))
    rows = findings.test_rows["first"].iloc[[worst[1], mild[0]]]
    assert [tile.facts["path"] for tile in found] == list(findings.slices["path"][rows])


def test_a_blend_is_shown_between_its_sources(findings):
    for tile in (tiles := galleries.blends(findings)):
        first, middle, second = (
            part[:, :224] for part in np.split(np.asarray(tile.picture, float), [226, 452], axis=1)
        )
        assert np.abs(middle - (first + tile.facts["weight"] * (second - first))).mean() < 0.5
        assert np.abs(first - second).mean() > 1
    assert [tile.facts["label"] for tile in tiles] == ["MCI", "AD"]


@pytest.mark.parametrize(("flops", "count"), [(10**5, 4), (10**10, 1), (10**13, 0)])
def test_a_costlier_network_is_explained_on_fewer_slices(findings, monkeypatch, flops, count):
    asked = []
    monkeypatch.setattr(explain, "explain", lambda _, slices, *how: asked.append(len(slices)) or slices / 255)
    rows = [row.model_copy(update={"flops": flops}) for row in findings.results.candidates]
    galleries.explanations(replace(findings, results=findings.results.model_copy(update={"candidates": rows})))
    assert max(asked, default=0) == count


def test_a_winning_baseline_is_set_against_the_grid_and_the_covariates(findings, tmp_path):
    scores = {"baseline": 0.8, "combination": 0.75, "covariates": 0.9}
    rows = [row.model_copy(update={"validation": {"auc": scores[row.kind]}}) for row in findings.results.candidates]
    results = findings.results.model_copy(update={"candidates": rows, "winner": "linear baseline"})
    verdict = written(replace(findings, results=results), tmp_path).verdict
    assert "linear baseline wins" in verdict
    assert "0.750 +0.050 The best of the grid." in verdict
    assert "0.900 -0.100 Sees no image. The winner does not beat it." in verdict
