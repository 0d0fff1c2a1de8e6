"""The state of the service, as the page and the metrics show it."""

from pydantic import BaseModel, Field

from neurosweep.inference.drift.comparison import Comparison
from neurosweep.service.follower import Reason
from neurosweep.service.labels import Accuracy


class Status(BaseModel):
    model_version: str
    alias: str | None = Field(description="What the server follows; null for a bare bundle")
    classes: list[str]
    caveats: list[str]
    reload_problem: Reason | None = Field(description="Why the server is not on its alias; the log says more")
    last_prediction: float = Field(description="Unix time; the server's start if there has been none")
    drift: Comparison | None = Field(default=None, description="Null when the state folder cannot be used")
    site_baseline: bool = Field(default=False, description="Whether drift is measured from this site's own baseline")
    accuracy: dict[str, Accuracy] = Field(default={}, description="Of this version, per `scan` and per lone `slice`")
