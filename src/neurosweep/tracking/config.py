"""The `tracking` and `gate` sections of `params.yaml`."""

from pydantic import Field

from neurosweep.settings import Section


class TrackingConfig(Section):
    name: str = Field(
        "neurosweep",
        pattern=r"^\w[\w .-]{0,99}$",
        description="The MLflow experiment and model: letters, digits, - . _",
    )


class GateConfig(Section):
    margin: float = Field(0.05, ge=0, lt=0.5, description="How much AUC a new champion may lose against the old one")
