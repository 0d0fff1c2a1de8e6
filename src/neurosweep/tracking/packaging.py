"""Wrapping a bundle as an MLflow pyfunc model."""

import importlib.metadata
import os
import shutil
import tempfile
import warnings
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema

SIGNATURE = ModelSignature(Schema([ColSpec("binary", "image")]))
_PACKAGE = Path(__file__).parents[1]
# What a prediction can import. The package's own code travels in the model, so any MLflow host can serve it.
_REQUIREMENTS = (
    *("mlflow", "nibabel", "nilearn", "numpy", "onnxruntime", "pandas", "pillow", "pydantic", "pydicom"),
    *("joblib", "psutil", "safetensors", "scikit-image", "scikit-learn", "scipy", "simpleitk", "skops", "tqdm"),
)


def save_model(bundle: Path, out: Path, model_id: str) -> None:
    os.environ.update(MLFLOW_UV_AUTO_DETECT="false", MLFLOW_LOG_UV_FILES="false")
    # MLflow asks for an example input, which would put an image into the model.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore", category=UserWarning):
        # MLflow writes source paths into the model, and a study's path can name people.
        named = shutil.copytree(bundle, Path(scratch, "bundle"))
        script = shutil.copy(_PACKAGE / "tracking" / "pyfunc.py", scratch)
        mlflow.pyfunc.save_model(
            str(out),
            python_model=script,
            artifacts={"bundle": str(named)},
            code_paths=[str(_PACKAGE)],
            signature=SIGNATURE,
            pip_requirements=[f"{name}=={importlib.metadata.version(name)}" for name in _REQUIREMENTS],
            mlflow_model=Model(model_id=model_id),
        )
