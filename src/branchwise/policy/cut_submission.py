"""Passing the cuts of a `CutBuffer` to SCIP."""

import numba
import numpy as np
from pyscipopt import SCIP_RESULT

from branchwise.cuts.buffer import BUFFER, CutBuffer
from branchwise.jit import kernel
from branchwise.scip import bindings as c

# A violation can't be told from rounding error beyond this.
_MAX_VALUE = 1e9
_CUTOFF, _SEPARATED, _DIDNOTFIND = SCIP_RESULT.CUTOFF, SCIP_RESULT.SEPARATED, SCIP_RESULT.DIDNOTFIND


@kernel(c.POINTER, c.POINTER, BUFFER, numba.uintp[::1], numba.float64[::1])
def submit_cuts(
    scip: int, separator: int, buffer: CutBuffer, variables: np.ndarray, values: np.ndarray
) -> int:
    """Return the separator's `SCIP_RESULT`."""
    # One buffer for the name, the outputs and the variables, read last: numba frees an array after
    # its last use, even if its address is still needed.
    memory, result = np.zeros(3 + buffer.sizes[1], np.intp), _DIDNOTFIND
    name, row, is_infeasible = memory.ctypes.data, memory[1:].ctypes.data, memory[2:].ctypes.data
    lhs, handles = -c.get_infinity(scip), memory[3:]
    for index in range(buffer.sizes[0]):
        start, end, max_value = buffer.starts[index], buffer.starts[index + 1], 0.0
        for entry in range(start, end):
            handles[entry - start] = variables[buffer.columns[entry]]
            max_value = max(max_value, abs(values[buffer.columns[entry]]))
        if max_value > _MAX_VALUE:
            continue
        is_local, is_modifiable, is_removable, is_forced = False, False, True, False
        rhs, coefficients = buffer.rhs[index], buffer.coefficients[start:].ctypes.data
        c.check_return_code(
            c.create_cut(
                scip, row, separator, name, lhs, rhs, is_local, is_modifiable, is_removable
            )
        )
        c.check_return_code(
            c.add_row_entries(scip, memory[1], end - start, handles.ctypes.data, coefficients)
        )
        c.check_return_code(c.add_cut(scip, memory[1], is_forced, is_infeasible))
        c.check_return_code(c.release_row(scip, row))
        if memory[2]:
            return _CUTOFF
        result = _SEPARATED
    return result
