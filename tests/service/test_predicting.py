import base64
import gzip
import io
import os
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import nibabel
import numpy as np
import pytest
from PIL import Image
from skimage import data

from neurosweep.errors import UserError
from neurosweep.service.config import ServeConfig

TOKEN = "a-token-that-is-long-enough"


def records(files):
    return {"dataframe_records": [{"image": base64.b64encode(file.read_bytes()).decode()} for file in files]}


@pytest.fixture
def volume(scans):
    head = np.asarray(Image.open(scans[0][0]), np.float32)[::-1, ::-1].T
    return gzip.compress(nibabel.Nifti1Image(np.dstack([head] * 50), np.diag([3.5, 3.5, 3, 1])).to_bytes())


def test_a_slice_and_a_scan_get_the_bundles_answers(client, bundle, scans, form):
    lone, whole = (client.post("/predict", files=form(files)).json() for files in (scans[0][:1], scans[0]))
    assert lone["probabilities"] == pytest.approx(bundle.predict(scans[0][0]).probabilities, abs=1e-6)
    assert whole["probabilities"] == pytest.approx(bundle.predict(scans[0]).probabilities, abs=1e-6)
    assert whole["label"] == bundle.predict(scans[0]).label
    assert [(answer["lone_slice"], answer["slices"]) for answer in (lone, whole)] == [(True, 1), (False, 2)]
    assert client.post("/predict", content=scans[0][0].read_bytes()).json()["probabilities"] == lone["probabilities"]


def test_a_volume_is_one_scan(client, bundle, volume, scans, form):
    answer = client.post("/predict", content=volume).json()
    assert answer["probabilities"] == pytest.approx(bundle.predict(volume).probabilities, abs=1e-6)
    assert (answer["lone_slice"], answer["slices"]) == (False, 6)
    mixed = client.post("/predict", files=[("file", ("head.nii.gz", volume)), *form(scans[0])])
    assert (mixed.status_code, mixed.json()["detail"][:27]) == (422, "head.nii.gz is a whole scan")
    other = client.post("/predict", files={"file": ("sub-1_FLAIR.nii.gz", volume)})
    assert "sub-1_FLAIR.nii.gz cannot be used: The header says this is a FLAIR" in other.json()["detail"]


def test_a_zipped_dicom_series_is_answered_as_its_folder_is(client, bundle, real_data):
    file = max((path for path in (real_data / "dicom/siemens-enhanced").rglob("*.dcm")), key=lambda p: p.stat().st_size)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.write(file, "exam/1.dcm")
    answer = client.post("/predict", content=content.getvalue()).json()
    assert answer["probabilities"] == pytest.approx(bundle.predict(file).probabilities, abs=1e-6)


def test_torch_and_another_prevalence_give_the_bundles_answer(connect, trained, scans, form):
    shares = {"AD": 8, "CN": 1, "MCI": 1}
    answer = connect(device="cpu:0", prevalence=shares).post("/predict", files=form(scans[0])).json()
    expected = trained.model(prevalence=shares).predict(scans[0]).probabilities
    assert answer["probabilities"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda pixels: data.camera() * 1.0, "outline"),
        (lambda pixels: np.random.default_rng(0).uniform(0, 255, pixels.shape), "outline"),
        (lambda pixels: 0 * pixels, "blank"),
        (lambda pixels: np.full((1, 1), 255.0), "blank"),
        (lambda pixels: pixels[::-1], "upside down"),
        (np.rot90, "on its side"),
        (lambda pixels: pixels / 8, "darker"),
    ],
)
def test_inputs_unlike_the_training_data_are_flagged(client, scans, form, change, reason):
    answer = client.post("/predict", files=form(scans[0], change)).json()
    assert answer["unlike_training"]
    assert reason in " ".join(answer["warnings"])


def test_new_people_are_seldom_flagged(client, scans, form):
    assert sum(client.post("/predict", files=form(scan)).json()["unlike_training"] for scan in scans) <= 2


def test_explain_draws_the_slices_side_by_side(client, bundle, scans, form):
    from neurosweep.inference.explain import explain, overlay

    response, prediction = client.post("/explain", files=form(scans[0])), bundle.predict(scans[0])
    heat = explain(bundle, prediction.slices, bundle.card.classes.index(prediction.label))
    expected = np.hstack([overlay(*pair) for pair in zip(prediction.slices, heat, strict=True)])
    assert response.headers["x-label"] == prediction.label
    np.testing.assert_allclose(Image.open(io.BytesIO(response.content)), expected, atol=2)
    for query in "label=nobody", "method=magic":
        assert client.post(f"/explain?{query}", files=form(scans[0])).status_code == 422


def test_one_bad_file_is_named_and_nothing_is_counted(client, scans, form):
    response = client.post("/predict", files=[*form(scans[0]), ("file", ("notes.txt", b"hello"))])
    assert response.status_code == 422
    assert response.json()["detail"].startswith("notes.txt cannot be read")
    batch = records(scans[0])
    batch["dataframe_records"].append({"image": "aGVsbG8="})
    response = client.post("/invocations", json=batch)
    assert response.status_code == 400
    assert response.json()["message"].startswith("Row 2 cannot be read")
    assert "neurosweep_lone_slices_total 0.0" in client.get("/metrics").text


@pytest.mark.parametrize(
    ("route", "request_", "status"),
    [
        ("/predict", {}, 422),
        ("/predict", {"files": {"scan_id": (None, "7")}}, 422),
        ("/predict", {"content": b"x", "headers": {"content-type": "multipart/form-data; boundary=b"}}, 400),
        ("/invocations", {"content": b"{", "headers": {"content-type": "application/json"}}, 400),
        ("/invocations", {"content": b"{}"}, 415),
        ("/invocations", {"json": [1]}, 400),
        ("/invocations", {"json": {"inputs": 3}}, 400),
        ("/invocations", {"json": {"dataframe_records": [{"picture": "aGVsbG8="}]}}, 400),
        ("/invocations", {"json": {"dataframe_records": [{"image": None}]}}, 400),
        ("/invocations", {"json": {"dataframe_records": [{"image": "aGVsbG8="}] * 1001}}, 413),
        ("/labels", {"content": b" " * 100_000}, 413),
    ],
)
def test_malformed_requests_are_the_clients_fault(client, route, request_, status):
    assert client.post(route, **request_).status_code == status


def test_limits_on_bytes_and_pixels_are_named(connect):
    client = connect(body_mb=1)
    for body in bytes(1_000_001), iter([bytes(600_000)] * 2):
        response = client.post("/predict", content=body)
        assert response.status_code == 413
        assert "1,000,000 bytes" in response.json()["detail"]
    Image.new("1", (8000, 8000)).save(huge := io.BytesIO(), "PNG")
    response = client.post("/predict", content=huge.getvalue())
    assert response.status_code == 413
    assert "64,000,000 pixels" in response.json()["detail"]


def test_a_full_queue_refuses_at_once_and_the_server_stays_alive(connect, scans, form, until):
    client, release = connect(queue=2, workers=1), threading.Event()
    client.service.scorers.submit(release.wait, 120)
    with ThreadPoolExecutor() as senders:
        waiting = [senders.submit(client.post, "/predict", files=form(scan)) for scan in scans[:2]]
        until(lambda: client.get("/ready").status_code == 503)
        refused = client.post("/predict", files=form(scans[0]))
        alive = client.get("/ping")
        release.set()
    assert (refused.status_code, refused.headers["retry-after"], alive.status_code) == (503, "1", 200)
    assert [each.result().status_code for each in waiting] == [200, 200]
    assert client.get("/ready").status_code == 200


def test_another_address_needs_a_token():
    for token in "", "short":
        with pytest.raises(UserError, match="NEUROSWEEP_TOKEN"):
            ServeConfig(Path(), host="0.0.0.0", token=token)


def test_the_token_guards_all_but_the_health_checks(connect):
    client = connect(token=TOKEN)
    paths = {*client.app.openapi()["paths"], "/", "/docs", "/openapi.json", "/static/page.js", "/health"}
    for headers in {}, {"authorization": "Bearer wrong"}, {"authorization": "Basic ?x"}:
        unguarded = {path for path in paths if client.get(path, headers=headers).status_code != 401}
        assert unguarded == {"/ping", "/health", "/ready"}
    assert client.get("/metrics", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get("/", auth=("anybody", TOKEN)).status_code == 200


def test_other_sites_pages_are_refused(client):
    assert client.get("/status", headers={"host": "example.org"}).status_code == 403
    assert client.delete("/baseline", headers={"origin": "http://example.org"}).status_code == 403
    assert client.delete("/baseline", headers={"origin": "http://127.0.0.1"}).status_code == 200


def test_stock_mlflow_serves_the_same_probabilities(client, study, scans, launch, until, free_port):
    study.registry()  # This points the copy's store at the copy.
    port, uri = free_port(), f"sqlite:///{study.root / 'mlflow.db'}"
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager", "local", "--host", "127.0.0.1"]
    with launch(*command, "-m", "models:/tiny@champion", "--port", port, env=os.environ | {"MLFLOW_TRACKING_URI": uri}):
        until(lambda: httpx.get(f"http://127.0.0.1:{port}/ping", trust_env=False))
        stock = httpx.post(f"http://127.0.0.1:{port}/invocations", json=records(scans[0]), timeout=60, trust_env=False)
    rows = [[row["image"]] for row in records(scans[0])["dataframe_records"]]
    for body in records(scans[0]), {"dataframe_split": {"columns": ["image"], "data": rows}}:
        ours = client.post("/invocations", json=body).json()["predictions"]
        for answer, expected in zip(ours, stock.json()["predictions"], strict=True):
            assert answer["label"] == expected["label"]
            assert answer["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-6)
