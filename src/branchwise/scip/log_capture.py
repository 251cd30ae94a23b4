"""Capturing SCIP's errors, warnings and log in memory."""

import ctypes
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyscipopt

from branchwise.errors import InputError
from branchwise.scip.library import check_return_code, get_function, get_handle

_POINTER, _INT = ctypes.c_void_p, ctypes.c_int
_PRINTER = ctypes.CFUNCTYPE(None, _POINTER, _POINTER, ctypes.c_char_p)
_SOURCE_LOCATION = re.compile(r"\[[\w.]+:\d+\] ERROR: ")
_NORMAL_VERBOSITY = 3
# SCIP has one error printer for the whole process.
_printer_lock = threading.Lock()


def write_log_line(model: pyscipopt.Model, text: str) -> None:
    """Write to SCIP's log, which obeys `hideOutput`, `display/verblevel` and `setLogfile`."""
    # The text is the format, since variadic arguments have another calling convention on ARM.
    line = f"branchwise: {text}\n".replace("%", "%%").encode(errors="backslashreplace")
    write = get_function("SCIPverbMessage", None, _POINTER, _INT, _POINTER, ctypes.c_char_p)
    write(get_handle(model), _NORMAL_VERBOSITY, None, line)


def call_capturing_errors(
    model: pyscipopt.Model, source_path: Path | str, call: Callable[[], object]
) -> list[str]:
    """Run `call`, and return the warnings and log lines that `model` printed meanwhile.

    If `call` fails, raise SCIP's first error as an `InputError` that names `source_path`.
    """
    with _capture_errors() as errors, _capture_log(model) as log:
        try:
            call()
        except MemoryError:
            raise
        except Exception as error:  # PySCIPOpt raises bare exceptions
            message = _SOURCE_LOCATION.sub("", b"".join(errors).decode(errors="replace"))
            reason = message.strip().partition("\n")[0].strip() or str(error)
            raise InputError(f"{source_path}: SCIP rejects it: {reason}") from error
    return b"".join(log).decode(errors="replace").splitlines()


@contextmanager
def _capture_errors() -> Iterator[list[bytes]]:
    errors: list[bytes] = []
    printer = _PRINTER(lambda data, file, text: errors.append(text or b""))
    with _printer_lock:
        get_function("SCIPmessageSetErrorPrinting", None, _PRINTER, _POINTER)(printer, None)
        try:
            yield errors
        finally:
            get_function("SCIPmessageSetErrorPrintingDefault", None)()


@contextmanager
def _capture_log(model: pyscipopt.Model) -> Iterator[list[bytes]]:
    """Replace the message handler of `model`. A log file would lose lines on a full disk."""
    log: list[bytes] = []
    printer = _PRINTER(lambda handler, file, text: log.append(text or b""))
    create = get_function(
        "SCIPmessagehdlrCreate", _INT, _POINTER, _INT, _POINTER, _INT, *[_POINTER] * 5
    )
    install = get_function("SCIPsetMessagehdlr", _INT, _POINTER, _POINTER)
    release = get_function("SCIPmessagehdlrRelease", _INT, _POINTER)
    scip, handler = get_handle(model), _POINTER()
    previous = _POINTER(get_function("SCIPgetMessagehdlr", _POINTER, _POINTER)(scip))
    get_function("SCIPmessagehdlrCapture", None, _POINTER)(previous)
    check_return_code(
        create(ctypes.byref(handler), False, None, False, printer, None, printer, None, None)
    )
    try:
        check_return_code(install(scip, handler))
        yield log
    finally:
        check_return_code(install(scip, previous))
        release(ctypes.byref(previous))
        release(ctypes.byref(handler))
