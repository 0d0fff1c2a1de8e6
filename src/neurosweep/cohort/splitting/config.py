"""The `split` section of `params.yaml`."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from neurosweep.errors import UserError
from neurosweep.settings import Section


class SplitConfig(Section):
    protocol: Literal["subject", "paper"] = Field(
        "subject", description="subject, or paper: resample everything, then split by image (leaks)"
    )
    test: float = Field(0.2, gt=0, lt=1, description="Share of each class's people held out for the test")
    validation: float = Field(0.2, gt=0, lt=1, description="Share held out for validation when folds is 1")
    folds: int = Field(1, ge=1, le=100, description="Cross-validation folds beside the test part; 1 is one split")
    seed: int = Field(0, ge=0, description="Changing seed, test, test_part or keep_shipped deals everybody afresh")
    test_part: NonNegativeInt | Literal["all"] = Field(
        0, description="Which of the disjoint parts is the test set (0 to 4 at test 0.2), or all: each in turn"
    )
    keep_shipped: bool = Field(True, description="Keep the data's own train/test split if no subject crosses it")

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.folds == 1 and self.test + self.validation >= 1:
            raise UserError(f"test {self.test} and validation {self.validation} leave nothing to train on. Lower one.")
        if self.test_part != "all" and self.test_part >= self.parts:
            raise UserError(
                f"test {self.test} makes {self.parts} parts, so test_part is 0 to {self.parts - 1}, or all."
            )
        if self.test_part == "all" and (self.protocol == "paper" or not 2 <= self.parts <= 20):
            raise UserError("test_part: all needs protocol: subject, and a test share from 0.05 to 0.5.")
        return self

    @property
    def parts(self) -> int:
        return round(1 / self.test)

    @property
    def fewest_people(self) -> int:
        """A class is measured from this many people: one for each fold, beside those in a test part."""
        inner = max(2, self.folds)
        return inner + (-(-inner // (self.parts - 1)) if self.test_part == "all" else 1)
