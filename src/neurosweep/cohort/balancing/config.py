"""The `balance` section of `params.yaml`."""

from typing import Annotated

from pydantic import AfterValidator, Field

from neurosweep.settings import Catalog, Section

_SETTINGS = {
    "smoteenn": {"smote_k", "enn_k", "other_subjects", "seed"},
    "smotetomek": {"smote_k", "other_subjects", "seed"},
    "smote": {"smote_k", "other_subjects", "seed"},
    "augment": {"seed"},
    "class_weights": set(),
    "none": set(),
}
BALANCERS = Catalog("balancer", {name: f"neurosweep.cohort.balancing.balancers:{name}" for name in _SETTINGS})


class BalanceConfig(Section):
    method: Annotated[str, AfterValidator(BALANCERS.check)] = Field(
        "smoteenn", description=f"{', '.join(_SETTINGS)}, or module:callable"
    )
    smote_k: int = Field(5, ge=1, le=100, description="SMOTE blends an image with one of this many neighbours")
    enn_k: int = Field(3, ge=1, le=100, description="ENN drops an image unless this many neighbours share its label")
    other_subjects: bool = Field(False, description="Take neighbours from other people only")
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of the resampling")

    def inert(self) -> set[str]:
        """The fields that cannot affect this method. A user's own balancer may read any."""
        settings = set(type(self).model_fields) - {"method"}
        return settings - _SETTINGS.get(self.method, settings)

    @property
    def name(self) -> str:
        """The method, and those of its settings that are not the default: `smoteenn,enn_k=5`."""
        changed = self.model_dump(exclude={"method", *self.inert()}, exclude_defaults=True)
        return ",".join([self.method, *(f"{key}={value}" for key, value in changed.items())])
