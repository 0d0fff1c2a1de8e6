"""Write `settings.md` from the schema of `params.yaml`."""

import json
from pathlib import Path

from neurosweep.cohort.simulation.config import SimulateConfig
from neurosweep.workspace.params import GRID, Params

HEAD = """# Settings

Every key of `params.yaml`, with its default. A [recipe](recipes.md) changes some. In `balance`, `model`, `train` and
`augment`, a list in place of a value is an axis of the grid. `python docs/make_settings.py` writes this page.
"""


def page():
    lines = [HEAD]
    for name in list(Params.model_fields)[1:]:
        section = GRID.get(name) or (SimulateConfig if name == "simulate" else type(getattr(Params(), name)))
        lines += [f"## `{name}`\n", "| Key | Default | Meaning |", "| --- | --- | --- |"]
        for key, value in section().model_dump(mode="json").items():
            lines.append(f"| `{key}` | `{json.dumps(value)}` | {section.model_fields[key].description} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page(), encoding="utf-8")
