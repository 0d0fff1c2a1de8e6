"""What each section of `params.yaml` is built from."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from neurosweep.errors import UserError, closest


class Section(BaseModel):
    """Frozen settings that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise UserError(f"unknown key {key!r}. {closest(str(key), cls.model_fields)}")
        return given


@dataclass(frozen=True)
class Catalog:
    """A table from a name to `module:callable`. Users name their own callables the same way."""

    kind: str
    entries: Mapping[str, str]

    def check(self, name: str) -> str:
        """Return a valid name, importing nothing."""
        if name not in self.entries and ":" not in name:
            raise UserError(
                f"unknown {self.kind} {name!r}. {closest(name, self.entries)} "
                f"Choose from {', '.join(self.entries)}, or give module:callable."
            )
        return name

    def load(self, name: str) -> Callable[..., Any]:
        try:
            return pkgutil.resolve_name(self.entries.get(self.check(name), name))
        except (ImportError, AttributeError) as error:
            raise UserError(f"The {self.kind} {name!r} cannot be imported: {error}") from error
