"""The bundle as an MLflow model. MLflow stores this file and runs it on loading, so nothing is pickled."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from neurosweep.inference.bundle import Bundle


class BundleModel(PythonModel):
    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        self.bundle = Bundle(Path(context.artifacts["bundle"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> Any:
        answers = [self.bundle.predict(image) for image in model_input["image"]]
        caveats = self.bundle.card.sentences
        return [{"label": a.label, "probabilities": a.probabilities, "warnings": a.warnings + caveats} for a in answers]


set_model(BundleModel())
