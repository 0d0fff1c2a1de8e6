"""Finding the files that a user's `module:callable` depends on."""

import ast
import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from neurosweep.errors import UserError


def source_files(names: Iterable[str]) -> list[Path]:
    """The modules that these names are in, and all that those import from their own folder, directly or not."""
    files: set[Path] = set()
    for module in {name.partition(":")[0] for name in names if ":" in name}:
        try:
            file = Path(importlib.util.find_spec(module).origin)  # type: ignore[union-attr, arg-type]
        except (ImportError, ValueError, AttributeError, TypeError):
            raise UserError(f"The module {module!r} is not found. Put it in the study, or install it.") from None
        base = file.parents[module.count(".") + (file.name == "__init__.py")]
        installed = base.name.endswith("-packages") or module.startswith("neurosweep.")
        waiting = [file] if installed else [file, *_files_of(module, base)]
        while waiting:
            if (file := waiting.pop()) not in files:
                files.add(file)
                waiting += [] if installed else [f for name in _imports(file, base) for f in _files_of(name, base)]
    return sorted(files, key=str)


def _imports(file: Path, base: Path) -> Iterator[str]:
    """Also inside functions, and as text that names a module for `import_module`."""
    with suppress(SyntaxError, ValueError):  # Importing it will say what is wrong.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                package = file.relative_to(base).parts[: -node.level] if node.level else ()
                yield from (".".join(filter(None, [*package, node.module, alias.name])) for alias in node.names)
            elif isinstance(node, ast.Call) and "import" in ast.unparse(node.func):
                yield from (str(argument.value) for argument in node.args if isinstance(argument, ast.Constant))


def _files_of(name: str, base: Path) -> list[Path]:
    """What importing a dotted name runs."""
    stems = ["/".join(name.split(".")[: depth + 1]) for depth in range(name.count(".") + 1)]
    files = (base / f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py"))
    return [file for file in files if file.is_file() and file.stat().st_size]
