"""The `checks` section of `params.yaml`."""

from pydantic import Field

from neurosweep.settings import Section


class ValidateConfig(Section):
    labels: list[str] = Field([], description="The only labels allowed; empty allows any but placeholders like n/a")
    min_subjects: int = Field(3, ge=1, description="Stop when a measured class has fewer people")
    warn_imbalance: float = Field(5, ge=1, description="Warn above this ratio of the largest class to another")
    max_imbalance: float = Field(200, ge=1, description="Stop above this ratio, among the measured classes")
    warn_imbalance_after: float = Field(2, ge=1, description="Warn above this ratio after balancing")
    max_imbalance_after: float = Field(20, ge=1, description="Stop above this ratio after balancing")
