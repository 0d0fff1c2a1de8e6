"""What the split, balance and validate stages report, as their JSON files hold it."""

from typing import Literal, TypedDict


class SplitSummary(TypedDict):
    apart: dict[str, str]
    """For each class that has too few people to be measured, the reason."""
    notes: list[str]


class BalanceSummary(TypedDict):
    """The images and people of each class in one training part, before and after balancing."""

    plan: str
    fold: int
    before: dict[str, int]
    after: dict[str, int]
    people_before: dict[str, int]
    people_after: dict[str, int]
    same_subject_neighbours: float | None
    projected: bool


class CheckResult(TypedDict):
    name: str
    passed: bool
    severity: Literal["critical", "warning"]
    message: str
