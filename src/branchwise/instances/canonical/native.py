"""Reading a canonical file with SCIP's own reader."""

import codecs
import ctypes
import operator
import re
import tempfile
import urllib.parse
from pathlib import Path

import pyscipopt

from branchwise.errors import InputError
from branchwise.instances.canonical.lp import check_lp
from branchwise.instances.canonical.mps import MAX_LINE_BYTES, check_mps
from branchwise.instances.canonical.scanner import CHUNK_BYTES, NotCanonicalError, Scanner, expect
from branchwise.instances.editing import negate_objective, rename_all
from branchwise.scip.library import get_function, get_handle
from branchwise.scip.log_capture import call_capturing_errors
from branchwise.storage.text import open_bytes

_FULL_VERBOSITY = 5
# Progress reports, and the notice that a bound such as 1e30 becomes SCIP's infinity.
_HARMLESS_MESSAGE = re.compile(
    r"original problem has| *\d+ constraints of type|Reading Time"
    r"|Relaxing already defined upper bound 1e\+20 "
)
# SCIP takes a bracket for a quadratic term. A canonical name holds no control characters.
_HIDE_BRACKETS = bytes.maketrans(b"[]", b"\1\2")
_RESTORE_BRACKETS = bytes.maketrans(b"\1\2", b"[]")


def read_canonical(model: pyscipopt.Model, path: Path, file_format: str) -> bool:
    """Read `path` into `model` if the file is canonical, and return whether it was.

    `file_format` is "lp" or "mps". If the result is False, `model` may hold part of a problem.
    """
    try:
        with open_bytes(path) as file:
            version = _get_file_version(path)
            if file_format == "lp":
                _read_lp(model, path, Scanner(file, path, None))
            else:
                _read_mps(model, path, Scanner(file, path, MAX_LINE_BYTES))
            return _get_file_version(path) == version
    except NotCanonicalError:
        return False


def _read_lp(model: pyscipopt.Model, path: Path, scanner: Scanner) -> None:
    check_lp(scanner)
    _read_file(model, path, "lp", scanner.has_byte_order_mark, scanner.has_brackets)
    if scanner.has_brackets:
        rename_all(model, operator.methodcaller("translate", _RESTORE_BRACKETS))


def _read_mps(model: pyscipopt.Model, path: Path, scanner: Scanner) -> None:
    summary = check_mps(scanner)
    _read_file(model, path, "mps", scanner.has_byte_order_mark)
    # A row may have the name of the objective, and the set name in `BV x 1` may be a column.
    for finder, name in ("Cons", summary.objective_name), ("Var", summary.bound_set_name):
        find = get_function(f"SCIPfind{finder}", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
        expect(not find(get_handle(model), name))
    if summary.dialect.has_offset_as_rhs:
        model.addObjoffset(-2 * model.getObjoffset())
    if summary.pulp_version == 4:
        negate_objective(model)
    elif summary.pulp_version == 3:
        model.setMaximize()
    if summary.dialect.has_encoded_names:
        rename_all(model, urllib.parse.unquote_to_bytes)


def _read_file(
    model: pyscipopt.Model,
    path: Path,
    file_format: str,
    has_byte_order_mark: bool,
    has_brackets: bool = False,
) -> None:
    """SCIP misparses a byte order mark and brackets in LP names, so it gets a copy without them."""
    if not (has_byte_order_mark or has_brackets):
        _call_reader(model, path, file_format)
        return
    try:
        with open_bytes(path) as source, tempfile.NamedTemporaryFile() as copy:
            source.read(len(codecs.BOM_UTF8) * has_byte_order_mark)
            while chunk := source.read(CHUNK_BYTES):
                copy.write(chunk.translate(_HIDE_BRACKETS) if has_brackets else chunk)
            copy.flush()
            _call_reader(model, Path(copy.name), file_format)
    except InputError as error:
        # The strict parser needs no space in the temporary directory.
        raise NotCanonicalError from error


def _call_reader(model: pyscipopt.Model, path: Path, file_format: str) -> None:
    """Any warning, such as one about an unknown row, leaves the file to the strict parser."""
    model.setParam("display/verblevel", _FULL_VERBOSITY)
    try:
        log = call_capturing_errors(model, path, lambda: model.readProblem(str(path), file_format))
    except InputError as error:
        raise NotCanonicalError from error
    finally:
        model.resetParam("display/verblevel")
    expect(all(map(_HARMLESS_MESSAGE.match, log)))


def _get_file_version(path: Path) -> tuple[int, int, int]:
    """Return a value that changes if the file does, between the check and SCIP's read."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
