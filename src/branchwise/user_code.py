"""Objects that the user names as `FILE.py:NAME`. No stored file ever supplies such a reference."""

import importlib
import re
import sys
from pathlib import Path
from typing import Any

from branchwise.errors import require

_REFERENCE = re.compile(r"(.+\.py):(\w+)")


def is_reference(value: object) -> bool:
    """An existing file of that name is data, so a file name can't cause an import."""
    return isinstance(value, str) and bool(_REFERENCE.fullmatch(value)) and not Path(value).exists()


def resolve_reference(value: Any) -> Any:
    """Return the object that `value` names if it is `FILE.py:NAME`, and otherwise `value`."""
    if not is_reference(value):
        return value
    file_name, _, name = value.rpartition(":")
    path = Path(file_name).resolve()
    require(path.is_file(), f"{file_name}: no such file")
    require("." not in path.stem, f"{file_name}: {path.stem!r} is not a valid module name")
    # Workers inherit `sys.path`, so they can unpickle the file's classes.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    module = importlib.import_module(path.stem)
    require(
        Path(getattr(module, "__file__", None) or "").resolve() == path,
        f"{file_name}: another module is already named {path.stem!r}; rename the file",
    )
    require(hasattr(module, name), f"{file_name}: defines no {name!r}")
    return getattr(module, name)


def is_torch_module(value: object) -> bool:
    """Return whether `value` is a torch module or a class of one, without importing torch."""
    torch, value_type = sys.modules.get("torch"), value if isinstance(value, type) else type(value)
    return torch is not None and issubclass(value_type, torch.nn.Module)


def get_code_name(value: object) -> str:
    return getattr(value, "__name__", type(value).__name__)
