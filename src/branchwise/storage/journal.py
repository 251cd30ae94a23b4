"""An append-only record of finished work."""

import json
from pathlib import Path

from branchwise.errors import BranchwiseError, require
from branchwise.storage.filesystem import wrap_os_error, write_atomically


class Journal:
    """JSON Lines. A truncated last record is ignored, and any other invalid line is an error."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with wrap_os_error(path):
            lines = (path.read_bytes() if path.exists() else b"").split(b"\n")
        self._is_terminated = not lines[-1]
        self.entries: list[dict] = []
        for line_number, line in enumerate(lines, 1):
            try:
                self.entries.append(dict(json.loads(line)))
            except ValueError, TypeError:
                require(
                    not line or line_number == len(lines),
                    f"{path}: line {line_number}: is damaged; delete the line to repeat its work",
                )

    def append(self, entry: dict) -> None:
        if not self._is_terminated:
            records = (f"{json.dumps(record)}\n" for record in Journal(self._path).entries)
            write_atomically(self._path, "".join(records))
        self._is_terminated = False  # until the write succeeds
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"{json.dumps(entry)}\n")
        except OSError as error:
            raise BranchwiseError(f"{self._path}: can't be written: {error.strerror}") from error
        self._is_terminated = True
        self.entries.append(entry)
