"""MLflow's scoring protocol, parsed by MLflow's own code."""

import base64
from collections.abc import Iterator

import pandas as pd
from starlette.exceptions import HTTPException

from neurosweep.errors import UserError
from neurosweep.imaging import limits
from neurosweep.service.uploads import FILES
from neurosweep.tracking.mlflow_internals import parse_invocation


def rows(body: bytes, content_type: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of each row's `image`."""
    status, data = parse_invocation(body, content_type)
    if status != 200:
        raise HTTPException(status, data)
    if not isinstance(data, pd.DataFrame) or "image" not in data:
        raise UserError('The request has no column `image`. Send {"dataframe_records": [{"image": "<base64>"}]}.')
    if len(data) > FILES:
        raise limits.TooLarge(f"The request has {len(data):,} rows, and the limit is {FILES:,}.")
    for number, image in enumerate(data["image"]):
        try:
            content = image if isinstance(image, bytes) else base64.b64decode(image)
        except (ValueError, TypeError):
            raise UserError(f"Row {number} cannot be read: its image is not base64.") from None
        yield f"Row {number}", content
