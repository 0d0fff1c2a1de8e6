"""A registered `sepconv` at 224 px through the command, Python and HTTP, on real slices, a scan and a volume.

python benchmarks/interfaces.py FOLDER
"""

import os
import sys
import time
from contextlib import chdir
from pathlib import Path
from statistics import median

import pandas as pd
from measure import NEUROSWEEP, measure

from neurosweep import Study
from neurosweep.inference.explain import explain
from serving import send, server, upload

DATA = Path(os.environ["NEUROSWEEP_DATA"])
SETTINGS = {
    "simulate.size": 224,
    "preprocess.size": 224,
    "model": {"initializer": "he_normal"},
    "train": {"epochs": 3},
    "sweep": {"baseline": False},
}


def seconds(work, *arguments, repeats=5):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - started)
    return median(times)


def command(*arguments, status=0):
    return f"{measure(NEUROSWEEP, *arguments, status=status)[0]:.1f} s"


def over_http(port, files, path):
    results = send(port, [upload(*(file.read_bytes() for file in files), path=path)] * 5)
    assert {status for status, _, _ in results} == {200}
    return median(seconds for _, seconds, _ in results)


if __name__ == "__main__":
    study = Study.init(Path(sys.argv[1]) / "interfaces", recipe="quick", changes=SETTINGS)
    study.run("sweep")
    people = pd.read_csv(DATA / "kaggle-alz-subjects.csv").groupby("subject")["path"]
    scan = [DATA / "kaggle-alz" / path for path in next(iter(people))[1]]
    inputs = {"slice": scan[:1], f"scan of {len(scan)} slices": scan, "volume": [DATA / "ixi/IXI012_T1.nii.gz"]}
    with chdir(study.root):
        print("bundle, test scores and report:", command("run", "evaluate"))
        print("register:", command("run"))
        print("promote:", command("promote", "--force", "a benchmark"))
        print("drift of 1,279 slices:", command("drift", DATA / "kaggle-alz/test", status=1))
        print("predict 6,400 slices:", command("predict", DATA / "kaggle-alz"))
        model, started = study.model(), time.perf_counter()
        with server("neurosweep", "serve") as (port, _):
            print(f"serve, until it answers: {time.perf_counter() - started:.1f} s")
            for name, files in inputs.items():
                python, http = seconds(model.predict, files), over_http(port, files, "/predict")
                whole = command("predict", *files, "--by-scan")
                print(f"{name}: command {whole}, Python {1000 * python:.0f} ms, HTTP {1000 * http:.0f} ms", flush=True)
            for name, method in ("slice", "gradcam"), ("volume", "gradcam"), ("slice", "occlusion"):
                python = seconds(explain, model, model.predict(inputs[name]).slices, 0, method)
                http = over_http(port, inputs[name], f"/explain?method={method}")
                whole = command("predict", *inputs[name], "--explain", "maps") if method == "gradcam" else "none"
                print(
                    f"{method} of a {name}: command {whole}, Python {1000 * python:.0f} ms, HTTP {1000 * http:.0f} ms"
                )
