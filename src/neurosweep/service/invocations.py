"""MLflow's scoring protocol, parsed by MLflow's own code."""

import base64
import logging
from collections.abc import Iterator
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.pyfunc import scoring_server
from starlette.exceptions import HTTPException

from neurosweep.errors import UserError
from neurosweep.imaging import limits
from neurosweep.service.uploads import FILES
from neurosweep.tracking.packaging import SIGNATURE

# Its warnings quote the payload.
logging.getLogger(scoring_server.__name__).disabled = True


class _Receiver:
    """Stands in for the model, since MLflow replaces a model's errors with one that names no cause."""

    metadata = Model(signature=SIGNATURE)
    data: Any = None

    def predict(self, data: Any, params: Any = None) -> list[Any]:
        self.data = data
        return []


def rows(body: bytes, content_type: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of each row's `image`."""
    receiver = _Receiver()
    try:
        response = scoring_server.invocations(body, content_type, receiver, SIGNATURE.inputs)
    except MlflowException as error:
        raise UserError(error.message[:500]) from None
    if response.status != 200:
        raise HTTPException(response.status, response.response)
    if not isinstance(receiver.data, pd.DataFrame) or "image" not in receiver.data:
        raise UserError('The request has no column `image`. Send {"dataframe_records": [{"image": "<base64>"}]}.')
    if len(receiver.data) > FILES:
        raise limits.TooLarge(f"The request has {len(receiver.data):,} rows, and the limit is {FILES:,}.")
    for number, image in enumerate(receiver.data["image"]):
        try:
            content = image if isinstance(image, bytes) else base64.b64decode(image)
        except (ValueError, TypeError):
            raise UserError(f"Row {number} cannot be read: its image is not base64.") from None
        yield f"Row {number}", content
