"""From a path to a model, through the strict parser for its format."""

from pathlib import Path

import pyscipopt

from branchwise.errors import InputError, require
from branchwise.instances.strict.builder import ModelBuilder
from branchwise.instances.strict.errors import ParseError
from branchwise.instances.strict.lp_parser import parse_lp
from branchwise.instances.strict.mps_parser import parse_mps
from branchwise.storage.text import read_text


def parse_file(model: pyscipopt.Model, path: Path, file_format: str) -> None:
    """Replace the problem in `model` with the one in `path`. `file_format` is "lp" or "mps"."""
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ").replace("\N{MINUS SIGN}", "-")
    require(text and not text.isspace(), f"{path}: no model in the file: it is empty")
    parse = parse_lp if file_format == "lp" else parse_mps
    try:
        parse(text, ModelBuilder(model, path.name))
    except ParseError as error:
        raise InputError(f"{path}: line {error.line}: {error}") from None
