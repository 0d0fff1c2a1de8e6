"""Names and numbers as the report writes them."""

from typing import Any

UNDEFINED = "undefined"
_METRICS = {"auc": "AUC", "f1": "F1"}


def metric_name(metric: str) -> str:
    return _METRICS.get(metric, metric.replace("_", " "))


def number(value: float | None, style: str = ".3f") -> str:
    return UNDEFINED if value is None else format(value, style)


def setting(axis: str, value: Any) -> str:
    """An axis's value, with its name where the value alone would say nothing."""
    key = axis.removesuffix(".enabled").rpartition(".")[2]
    return value if isinstance(value, str) else f"{key}={value}".lower()


def short(text: str, most: int = 24) -> str:
    """One line that fits a figure. Both ends stay, since long names often differ only in the last letters."""
    line = "".join(letter if letter.isprintable() else " " for letter in text)
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}"
