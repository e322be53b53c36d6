"""The results folder. A file is either whole or absent."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from skrobust.studies._cell import key_of
from skrobust.studies._study import StudyError

# Raise it when a reader of the old files would go wrong on the new ones, or the reverse.
FORMAT = 1

_CELL_FIELDS = {"inputs": dict, "scores": dict, "error": str, "warnings": list}
_RUN_FIELDS = {
    "study": str,
    "profile": str,
    "command": str,
    "settings": dict,
    "versions": dict,
    "partial": list,
    "missing": list,
    "entries": list,
}


class Store:
    """``run.json`` says what the last command asked for, and ``cells/`` has all ever computed."""

    def __init__(self, folder: Any) -> None:
        self.folder = Path(folder).expanduser()

    def read_run(self) -> dict[str, Any] | None:
        with self._naming_the_cause():
            path = self.folder / "run.json"
            return _read(path, _RUN_FIELDS) if path.exists() else None

    def read_cells(self) -> dict[str, dict[str, Any]]:
        records = {}
        with self._naming_the_cause():
            folder = self.folder / "cells"
            for path in sorted(folder.iterdir()) if folder.exists() else []:
                if path.suffix == ".json" and not path.name.startswith("."):
                    records[path.stem] = record = _read(path, _CELL_FIELDS)
                    if key_of(record["inputs"]) != path.stem:
                        raise _damaged(path, "its contents do not match its name")
        return records

    def write_run(self, run: dict[str, Any]) -> None:
        self.write("run.json", json.dumps({"format": FORMAT} | run))

    def write_cell(self, key: str, record: dict[str, Any]) -> None:
        self.write(f"cells/{key}.json", json.dumps({"format": FORMAT} | record, indent=1))

    def write(self, name: str, content: str | bytes) -> None:
        path = self.folder / name
        draft = path.with_name(f".{uuid4().hex}.tmp")
        with self._naming_the_cause():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("wb") as file:
                    file.write(content.encode() if isinstance(content, str) else content)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        with self._naming_the_cause():
            (self.folder / name).unlink(missing_ok=True)

    @contextmanager
    def _naming_the_cause(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StudyError(f"The results folder {self.folder} cannot be used: {error}") from error


def _read(path: Path, fields: Mapping[str, type]) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise _damaged(path, "it is not complete JSON") from error
    if not isinstance(content, dict) or "format" not in content:
        raise _damaged(path, "it states no format")
    if content["format"] != FORMAT:
        raise StudyError(
            f"{path} has format {content['format']!r}, and this version of skrobust reads format "
            f"{FORMAT}. Use the version that wrote it, or another results folder."
        )
    for name, kind in fields.items():
        if not isinstance(content.get(name), kind):
            raise _damaged(path, f"it lacks {name!r}")
    return content


def _damaged(path: Path, sign: str) -> StudyError:
    return StudyError(
        f"{path} is half-written or damaged: {sign}. "
        "Delete that file and run the study again; all other results are kept."
    )
