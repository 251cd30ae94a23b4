"""The errors that Branchwise raises for expected failures."""


class BranchwiseError(Exception):
    """A failure whose message is complete without a traceback."""


class InputError(BranchwiseError, ValueError):
    """A file, directory or option can't be used. The message names it and the cause."""


class UnsupportedScipError(BranchwiseError):
    """The installed SCIP is not one whose C interface Branchwise supports."""


class JitDisabledError(BranchwiseError):
    """The environment disables numba's compiler, which the kernels need."""


class ContradictionError(BranchwiseError):
    """Two runs on one model proved bounds that can't both be true."""


class PolicyWarning(UserWarning):
    """A policy, or a part of it, was not applied or was never measured."""


def require(condition: object, message: str) -> None:
    """Raise `InputError(message)` if `condition` is false."""
    if not condition:
        raise InputError(message)
