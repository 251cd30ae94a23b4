"""Reading a model file into SCIP.

A file that matches the canonical grammar, which SCIP reads correctly, goes to SCIP's own reader.
Any other file goes to the strict parsers, which consume every token or raise an error.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyscipopt

from branchwise.errors import InputError, require
from branchwise.instances.canonical.native import read_canonical
from branchwise.instances.paths import EXTENSIONS, get_extension


@contextmanager
def open_model(path: Path) -> Iterator[pyscipopt.Model]:
    """Yield the model in `path`, with its log disabled. It is freed when the block ends."""
    model = pyscipopt.Model()
    try:
        model.hideOutput()
        _read_into(model, path)
        yield model
    finally:
        model.free()


def _read_into(model: pyscipopt.Model, path: Path) -> None:
    require(not path.is_dir(), f"{path}: is a directory, not a model file")
    extension = get_extension(path)
    if extension is None:
        raise InputError(f"{path}: unknown extension; models end in {', '.join(EXTENSIONS)}")
    file_format = extension.split(".")[1]
    if not read_canonical(model, path, file_format):
        # Imported here because compiling its patterns takes longer than reading a small file.
        from branchwise.instances.strict.parsing import parse_file

        parse_file(model, path, file_format)
    require(model.getNVars(), f"{path}: no model in the file: it has no variables")
