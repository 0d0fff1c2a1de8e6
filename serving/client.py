"""An example client, which needs only `requests`. It stages one scan, and can post its true label.

    python serving/client.py scan.nii.gz
    python serving/client.py slices/*.png --label AD

It sends the token in $NEUROSWEEP_TOKEN, if there is one.
"""

import argparse
import json
import os
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("files", nargs="+", type=Path, help="the files of one scan")
parser.add_argument("--url", default="http://127.0.0.1:8000")
parser.add_argument("--label", help="the true class")
arguments = parser.parse_args()

session = requests.Session()
session.mount(arguments.url, HTTPAdapter(max_retries=Retry(5, status_forcelist=[503], allowed_methods=["POST"])))
if token := os.environ.get("NEUROSWEEP_TOKEN"):
    session.headers["Authorization"] = f"Bearer {token}"


def post(route, **content):
    response = session.post(arguments.url + route, timeout=300, **content)
    if not response.ok:
        raise SystemExit(f"{response.status_code}: {response.text}")
    return response


answer = post("/predict", files=[("file", (path.name, path.read_bytes())) for path in arguments.files]).json()
print(json.dumps(answer, indent=2))
if arguments.label:
    post("/labels", json={"id": answer["id"], "label": arguments.label})
