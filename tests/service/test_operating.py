"""A real server, as its page, the example client and Prometheus see it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

REPOSITORY = Path(__file__).parents[2]
TOKEN = "a-token-that-is-long-enough"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def server(serve, bundle, scans, form, tmp_path_factory):
    """On a bare bundle, behind a token, after 20 dark scans."""
    environment = os.environ | {"NEUROSWEEP_TOKEN": TOKEN}
    with serve("--bundle", bundle.folder, cwd=tmp_path_factory.mktemp("empty"), env=environment) as server:
        server.headers["authorization"] = f"Bearer {TOKEN}"
        for scan in scans[:20]:
            answer = server.post("/predict", files=form(scan, lambda pixels: 0.7 * pixels)).json()
        server.post("/labels", json={"id": answer["id"], "label": answer["label"]})
        yield server


def test_the_example_client(server, bundle, scans):
    command = [sys.executable, REPOSITORY / "serving/client.py", scans[0][0], "--url", str(server.base_url)]
    output = subprocess.check_output([*command, "--label", "AD"], env=os.environ | {"NEUROSWEEP_TOKEN": TOKEN})
    assert json.loads(output)["probabilities"] == pytest.approx(bundle.predict(scans[0][0]).probabilities, abs=1e-6)
    assert server.get("/status").json()["accuracy"]["slice"]["labelled"] == 1


def test_the_page_stages_a_scan_and_shows_the_drift(server, bundle, scans, program):
    prediction, requested, errors = bundle.predict(scans[0]), [], []
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page = browser.new_page(http_credentials={"username": "", "password": TOKEN})
        page.on("request", lambda request: requested.append(request.url.removeprefix("blob:")))
        page.on("pageerror", errors.append)
        page.goto(str(server.base_url))
        expect(page.locator("#moved")).to_contain_text("The head's mean intensity fell")

        page.set_input_files("#files", scans[0])
        expect(page.locator("#label")).to_have_text(prediction.label)
        expect(page.locator("#probabilities tr")).to_have_text(
            [f"{name}{share:.1%}" for name, share in prediction.probabilities.items()]
        )
        expect(page.locator("#heat")).to_have_js_property("naturalWidth", 2 * bundle.card.preprocess.size[1])

        files = "() => { const held = new DataTransfer(); held.items.add(new File(['hi'], '<b>a.png')); return held }"
        page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(files)})
        expect(page.locator("#message")).to_contain_text("<b>a.png cannot be read")
        expect(page.locator("#answer")).to_be_hidden()

        page.click("text=API")
        expect(page.locator("main")).to_contain_text("POST /invocations")
        browser.close()
    assert not errors
    assert {httpx.URL(url).netloc for url in requested} == {server.base_url.netloc}


def test_the_alert_rules(program):
    subprocess.run([program("promtool"), "test", "rules", REPOSITORY / "monitoring/alerts.test.yml"], check=True)
    subprocess.run([program("promtool"), "check", "config", REPOSITORY / "monitoring/prometheus.yml"], check=True)


def test_prometheus_answers_the_dashboard_and_fires_the_drift_alert(
    server, program, launch, until, free_port, tmp_path
):
    config = (REPOSITORY / "serving/prometheus.yml").read_text().replace("15s", "1s")
    instance = server.base_url.netloc.decode()
    (tmp_path / "prometheus.yml").write_text(config.replace("server:8000", instance).replace("/run/secrets/", ""))
    (tmp_path / "token").write_text(TOKEN)
    rules = Path(shutil.copy(REPOSITORY / "monitoring/alerts.yml", tmp_path)).read_text()
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file", "prometheus.yml", "--storage.tsdb.path", "data", "--web.listen-address", address]

    def query(expression):
        response = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False)
        return response.status_code != 503 and response.raise_for_status().json()["data"]["result"]

    panels = json.loads((REPOSITORY / "monitoring/grafana/dashboard.json").read_text())["panels"]
    with launch(program("prometheus"), *options, cwd=tmp_path):
        until(lambda: query('ALERTS{alertname="Drift", alertstate="firing", signal="brightness", direction="down"}'))
        until(lambda: query("count_over_time(neurosweep_model_info[1h]) > 2"))
        for panel in panels:
            for target in panel["targets"]:
                result = query(target["expr"].replace("$instance", instance).replace("$span", "1h"))
                assert bool(result) == (panel["title"] != "Reload problem"), target["expr"]
        for name in set(re.findall(r"neurosweep_\w+", rules)):
            assert query(name), name
        assert {each["metric"]["alertname"] for each in query('ALERTS{alertstate="firing"}')} == {"Drift"}
