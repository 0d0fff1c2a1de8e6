"""Reading, changing and writing `params.yaml`, and the recipes that it starts from."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError

from neurosweep.errors import UserError, closest
from neurosweep.files import write_text
from neurosweep.workspace.params import GRID, Params

RECIPES = Path(__file__).parents[1] / "recipes"
Changes = Mapping[str, Any] | Iterable[str]
"""New values by dotted key, or as `key=value` text with the value in YAML."""

# Where these are missing from the params of an existing study, it keeps the behaviour that it was made with.
_NEW_STUDY = {("preprocess", "normalize"): True, ("balance", "method"): "smote", ("data", "order"): "auto"}
_HEADER = "In balance, model, train and augment, a list in place of a value is an axis of the grid."


def read_yaml(source: Path | str, *, comments: bool = False) -> Any:
    try:
        return YAML(typ="rt" if comments else "safe").load(source)
    except (YAMLError, OSError) as error:
        raise UserError(f"{source} cannot be read as YAML: {' '.join(str(error).split())}") from None


def write_yaml(path: Path, document: Any) -> None:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.representer.add_representer(type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null"))
    yaml.dump(document, text)
    write_text(path, text.getvalue())


def recipes() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def from_recipe(recipe: str, *changes: Changes) -> Params:
    """The params of a shipped recipe or of a recipe file, after the changes."""
    document = _recipe(recipe)
    for (section, key), value in _NEW_STUDY.items():
        if isinstance(own := document.setdefault(section, {}), dict):
            own.setdefault(key, value)
    for each in changes:
        _change(document, each)
    return Params.checked(document, f"Recipe {recipe}")


def read_params(path: Path) -> Params:
    return Params.checked(read_yaml(path), path.name)


def write_params(path: Path, params: Params) -> None:
    """Write every setting, each with its description."""
    document = CommentedMap()
    for name, values in params.model_dump(mode="json").items():
        if isinstance(values, dict):
            document[name] = CommentedMap({key: _inline(value) for key, value in values.items()})
            for key, field in (GRID.get(name) or type(getattr(params, name))).model_fields.items():
                document[name].yaml_add_eol_comment(field.description, key, column=34)
        else:
            document[name] = values
            document.yaml_add_eol_comment(Params.model_fields[name].description, name, column=34)
        document.yaml_set_comment_before_after_key(name, before="\n")
    document.yaml_set_start_comment(_HEADER)
    write_yaml(path, document)


def change_params(path: Path, changes: Changes) -> None:
    """Keep the user's comments and order. Nothing is written unless the result is valid."""
    document = read_yaml(path, comments=True)
    _change(document, changes)
    Params.checked(document, path.name)
    write_yaml(path, document)


def _recipe(name: str, within: tuple[str, ...] = ()) -> dict[str, Any]:
    path = RECIPES / f"{name}.yaml" if name in recipes() else Path(name)
    if not path.is_file() or name in within:
        raise UserError(f"There is no recipe {name!r}. {closest(name, recipes())} Choose from {', '.join(recipes())}.")
    own = read_yaml(path)
    if not isinstance(own, dict):
        raise UserError(f"{path} is not a recipe: it must hold sections of params.yaml.")
    base = _recipe(own.pop("base"), (*within, name)) if "base" in own else {}
    return base | {key: base.get(key, {}) | value if isinstance(value, dict) else value for key, value in own.items()}


def _change(document: Any, changes: Changes) -> None:
    for dotted, value in changes.items() if isinstance(changes, Mapping) else map(_parse, changes):
        *sections, key = dotted.split(".")
        place = document
        for section in sections:
            if isinstance(place, dict) and place.get(section) is None:
                place[section] = {}
            place = place[section] if isinstance(place, dict) else None
        if not isinstance(place, dict):
            raise UserError(f"{dotted} cannot be set: {'.'.join(sections) or 'the file'} is not a section.")
        place[key] = _inline(value)


def _parse(change: str) -> tuple[str, Any]:
    key, equals, value = change.partition("=")
    if not equals:
        raise UserError(f"--set takes KEY=VALUE, as in train.epochs=10, not {change!r}.")
    return key.strip(), read_yaml(value)


def _inline(value: Any) -> Any:
    if not isinstance(value, list | tuple | dict):
        return value
    inline = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    inline.fa.set_flow_style()
    return inline
