"""`/predict` beside stock `mlflow models serve`, and a soak with promotions, rollbacks and bad uploads.

    python benchmarks/serving.py [speed | soak]

Both serve one untrained sepconv at 224 px. The peer is a plain torch pyfunc: eager, in torch's default memory layout,
with no calibration, input checks or monitoring. The clients share the servers' cores.
"""

import base64
import http.client
import io
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import chdir, closing, contextmanager, suppress
from pathlib import Path

import neurosweep  # noqa: F401 (it switches telemetry off)

# isort: split
import mlflow.pyfunc
import numpy as np
import PIL.Image
import psutil
import urllib3

from neurosweep.cohort.simulation.config import SimulateConfig
from neurosweep.cohort.simulation.heads import simulate
from neurosweep.evaluation.calibration import Calibration
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.preprocess import preprocess
from neurosweep.imaging.read import read_image
from neurosweep.inference.assemble import assemble
from neurosweep.inference.card import Card, Member, bundle_digest
from neurosweep.inference.drift.fitting import write_reference
from neurosweep.models.config import ModelConfig
from neurosweep.models.network import build
from neurosweep.models.weights import save_weights
from neurosweep.study.study import Study
from neurosweep.tracking.packaging import SIGNATURE
from neurosweep.training.record import WEIGHTS

CLASSES, CLIENTS, ROUNDS, SOAK = ["a", "b", "c", "d"], 16, 3, 10_000
PEER = """
import io, pathlib, mlflow, numpy as np, PIL.Image, torch
from neurosweep.models.config import ModelConfig
from neurosweep.models.network import build
from neurosweep.models.weights import read_weights

class Peer(mlflow.pyfunc.PythonModel):
    _skip_type_hint_validation = True

    def load_context(self, context):
        self.network = build(ModelConfig(architecture="sepconv"), 4, (224, 224)).eval()
        self.network.load_state_dict(read_weights(pathlib.Path(context.artifacts["weights"])))
        self.network.to(memory_format=torch.contiguous_format)

    def predict(self, context, model_input, params=None):
        pictures = [PIL.Image.open(io.BytesIO(image)).convert("L") for image in model_input["image"]]
        pixels = np.stack([picture.resize((224, 224), PIL.Image.BILINEAR) for picture in pictures])
        with torch.inference_mode():
            return self.network(torch.from_numpy(pixels)[:, None] / 255).softmax(1).numpy()

mlflow.models.set_model(Peer())
"""


def make_jpegs(root):
    """Simulated slices in the size and format of kaggle-alz."""
    simulate(SimulateConfig(subjects=30, slices=2), root / "scans")
    for path in sorted((root / "scans").rglob("*.png")):
        PIL.Image.open(path).resize((176, 208)).save(content := io.BytesIO(), "JPEG")
        yield content.getvalue()


def register(registry, root, name, jpegs):
    config, even = ModelConfig(architecture="sepconv"), Calibration(temperature=1, offsets=[0] * 4, prevalence=[1] * 4)
    save_weights(build(config, len(CLASSES), (224, 224)).state_dict(), root / name / WEIGHTS)
    parts = {"preprocess": PreprocessConfig(), "calibration": {"scan": even, "slice": even}}
    folder = root / name / "bundle"
    card = Card(name=name, classes=CLASSES, members=[Member(model=config)], **parts)
    bundle = assemble(card, [root / name], [], folder)
    scans = [([image], preprocess(image, card.preprocess), {}) for image in map(read_image, jpegs)]
    write_reference(bundle, np.concatenate([slices for _, slices, _ in scans[:30]]), scans[30:])
    run = registry.client.create_run("0").info.run_id
    return registry.register(folder, run, {"bundle": bundle_digest(folder), "gate": "pass"})


@contextmanager
def server(*command):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with Path(f"{port}.log").open("w") as log:
        arguments = [sys.executable, "-m", *command, "--host", "127.0.0.1", "--port", str(port)]
        process = psutil.Popen(arguments, stdout=log, stderr=subprocess.STDOUT)
    try:
        for _ in range(600):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            if process.poll() is not None:
                sys.exit(Path(log.name).read_text())
            time.sleep(0.2)
        yield port, process
    finally:
        for each in (family := [*process.children(recursive=True), process]):
            with suppress(psutil.NoSuchProcess):
                each.terminate()
        psutil.wait_procs(family, 30)


def upload(*contents, path="/predict"):
    body, kind = urllib3.encode_multipart_formdata([("file", ("slice.jpg", content)) for content in contents])
    return path, body, {"Content-Type": kind}


def send(port, requests):
    """On one connection. Returns each request's status, seconds and body."""
    results = []
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for request in requests:
            start = time.perf_counter()
            connection.request("POST", *request)
            response = connection.getresponse()
            body = response.read()
            results.append((response.status, time.perf_counter() - start, body))
    return results


def load(port, requests, clients, count):
    """Requests per second, and the median latency in milliseconds."""
    mine, start = list(itertools.islice(itertools.cycle(requests), count // clients)), time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        results = [each for part in pool.map(send, [port] * clients, [mine] * clients) for each in part]
    assert {status for status, _, _ in results} == {200}
    return len(results) / (time.perf_counter() - start), 1000 * np.median([seconds for _, seconds, _ in results])


def cpu_seconds(process):
    return sum(sum(each.cpu_times()[:2]) for each in [process, *process.children(recursive=True)])


def speed(root, ours, jpegs):
    (root / "peer.py").write_text(PEER)
    weights = {"weights": str(root / "first" / WEIGHTS)}
    mlflow.pyfunc.save_model(
        "peer", python_model="peer.py", artifacts=weights, signature=SIGNATURE, pip_requirements=[]
    )
    bodies = [
        json.dumps({"dataframe_records": [{"image": base64.b64encode(jpeg).decode()}]}).encode() for jpeg in jpegs
    ]
    with server("mlflow", "models", "serve", "-m", "peer", "--env-manager", "local") as peer:
        sides = {
            "/predict": (*ours, [upload(jpeg) for jpeg in jpegs]),
            "stock MLflow": (*peer, [("/invocations", body, {"Content-Type": "application/json"}) for body in bodies]),
        }
        mine, theirs = (json.loads(send(port, requests[:10])[0][2]) for port, _, requests in sides.values())
        np.testing.assert_allclose(list(mine["probabilities"].values()), theirs["predictions"][0], atol=1e-3)
        for clients, count in (1, 100), (CLIENTS, 320):
            figures = {name: [] for name in sides}
            for _, (name, (port, process, requests)) in itertools.product(range(ROUNDS), sides.items()):
                before, timing = cpu_seconds(process), load(port, requests, clients, count)
                figures[name].append([*timing, 1000 * (cpu_seconds(process) - before) / count])
            medians = {name: np.median(rounds, axis=0) for name, rounds in figures.items()}
            for name, (rate, latency, cpu) in medians.items():
                print(
                    f"{clients:2} clients, {name:13}{rate:7.1f} a second, median {latency:6.1f} ms, {cpu:5.1f} CPU ms"
                )
            rate, latency, _ = medians["/predict"] / medians["stock MLflow"]
            print(f"{clients:2} clients: {rate:.2f}× the requests a second, {latency:.2f}× the latency", flush=True)


def soak(registry, second, ours, jpegs):
    port, process = ours
    PIL.Image.new("1", (8000, 8000)).save(huge := io.BytesIO(), "PNG")
    bad = [(upload(jpegs[0][:900]), 422), (upload(jpegs[0], b"text"), 422), (upload(huge.getvalue()), 413)]

    def request(number):
        jpeg, other = jpegs[number % len(jpegs)], jpegs[number // len(jpegs) % len(jpegs)]
        kinds = {
            0: bad[number % 3],
            1: (upload(jpeg, other), 200),
            2: (upload(jpeg, path=f"/predict?scan_id={number // 40}"), 200),
        }
        return kinds.get(number % 10) or (upload(jpeg), 200)

    plans = [[request(number) for number in part] for part in np.array_split(range(SOAK), CLIENTS)]
    memory, delays = [], []
    with ThreadPoolExecutor(CLIENTS) as pool:
        running = [pool.submit(send, port, [each for each, _ in plan]) for plan in plans]
        while wait(running, 0.5).not_done:
            wanted = registry.rollback() if len(delays) % 2 else registry.set_champion(second) or second
            start = time.monotonic()
            while json.loads(send(port, [upload(jpegs[0])])[0][2])["model_version"] != str(wanted.number):
                assert time.monotonic() - start < 60, "the server did not follow its alias"
                time.sleep(0.1)
            delays.append(time.monotonic() - start)
            memory.append(process.memory_info().rss / 1e6)
    expected = [status for plan in plans for _, status in plan]
    statuses = [status for each in running for status, _, _ in each.result()]
    wrong = sum(status != wanted for status, wanted in zip(statuses, expected, strict=True))
    print(f"soak: {dict(Counter(statuses))}, of which {wrong} are not the expected status")
    print(f"{len(delays)} promotions and rollbacks took effect in {np.median(delays):.1f} s, at most {max(delays):.1f}")
    print("MB in each fifth of the run:", *(f"{np.median(part):.0f}" for part in np.array_split(memory, 5)))
    return wrong


def main(parts):
    warnings.simplefilter("ignore", UserWarning)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.pop("NEUROSWEEP_TOKEN", None)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        root = Path(scratch)
        (root / "params.yaml").write_text("format: 1\n")
        registry, jpegs = Study(root).registry(), list(make_jpegs(root))
        first, second = (register(registry, root, name, jpegs) for name in ("first", "second"))
        registry.set_champion(first)
        with server("neurosweep", "serve") as ours:
            if "speed" in parts:
                speed(root, ours, jpegs)
            if "soak" in parts and soak(registry, second, ours, jpegs):
                sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1:] or ["speed", "soak"])
