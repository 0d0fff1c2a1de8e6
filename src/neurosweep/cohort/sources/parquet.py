"""Hugging Face parquet shards, written out as class folders."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
from pyarrow import parquet

from neurosweep.cohort.labels import tables
from neurosweep.cohort.sources import names
from neurosweep.cohort.sources.discovery import PICTURES
from neurosweep.errors import UserError
from neurosweep.frames import write_csv
from neurosweep.imaging import limits
from neurosweep.progress import progress


def expand(shards: list[Path], folder: Path) -> None:
    """Replace the shards by `<split>/<class>/<file>`, and by `labels.csv` where they have further columns."""
    rows: list[dict[str, Any]] = []
    for shard in shards:
        try:
            with parquet.ParquetFile(shard) as file:
                _expand(
                    file, names.split_of(shard.stem.split("-")[0]) or names.split_of(shard.parent.name), folder, rows
                )
        except (pyarrow.ArrowException, UserError) as error:
            kind = type(error) if isinstance(error, UserError) else UserError
            raise kind(f"{shard.name}: {error}") from error
        shard.unlink()
    if any(len(row) > 2 for row in rows):
        write_csv(pd.DataFrame(rows, dtype=object), folder / "labels.csv")


def _expand(file: parquet.ParquetFile, split: str, folder: Path, rows: list[dict[str, Any]]) -> None:
    size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    limits.check(size, min(limits.COHORT_BYTES, shutil.disk_usage(folder).free), "bytes when unpacked")
    limits.check(len(rows) + file.metadata.num_rows, limits.MEMBERS, "images")
    schema = file.schema_arrow
    image = next((field.name for field in schema if "binary" in str(field.type)), None)
    if image is None:
        raise UserError(f"none of its columns ({', '.join(schema.names)}) holds image bytes")
    headings = {tables.column_name(name): name for name in schema.names}
    label = headings.get(tables.roles_of(headings).get("label", ""))
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    classes = dict(enumerate(features.get(label, {}).get("names", [])))
    records = (record for batch in file.iter_batches(256) for record in batch.to_pylist())
    for record in progress(records, "Unpacking", file.metadata.num_rows, "images"):
        cell, value = record.pop(image), record.pop(label, None)
        content, original = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
        name = "" if value in (None, -1) else str(classes.get(value, value))
        # The original name may hold the subject.
        stem = _safe(Path(original or "image.png").name)
        suffix = "" if stem.lower().endswith(PICTURES) else ".png"
        path = Path(split, _safe(name), f"{len(rows):06}_{stem}{suffix}")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content or b"")
        rows.append({**record, "path": path.as_posix(), "label": name})


def _safe(name: str) -> str:
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.', "_", name)[-200:]
