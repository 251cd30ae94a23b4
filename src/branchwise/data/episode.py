"""The file that holds one solve's decisions.

Each decision is a compressed block, so one can be read without the rest. Constraint rows are
stored once for the whole solve, and a decision lists the rows that its LP held. The string
keys here are the file format, whatever the fields in memory are called.
"""

import itertools
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy
import scipy.sparse

from branchwise.data.decision import EXTENDED, Decision, LocalState, TreePosition
from branchwise.features.extra import append_features
from branchwise.features.observation import BipartiteState
from branchwise.storage import container
from branchwise.storage.container import Arrays

_FILE_TYPE = "episode"
_EDGE_KEYS = ("row_starts", "edge_variables", "edge_values")


class EpisodeWriter:
    def __init__(self) -> None:
        self.positions: list[TreePosition] = []
        self._blocks: list[bytes] = []
        self._rows: dict[tuple[bytes, bytes], int] = {}
        self._previous: tuple[tuple[np.ndarray, ...], np.ndarray] | None = None

    def add(self, decision: Decision, position: TreePosition) -> None:
        arrays = {"action": np.array([decision.action]), "gains": decision.gains.astype(np.float32)}
        if local := decision.local:
            arrays.update(features=local.features, shortlist=local.shortlist, tableau=local.tableau)
        if graph := decision.graph:
            arrays |= {
                "variables": graph.variables,
                "constraints": graph.constraints,
                "candidates": graph.candidates,
                "has_solution": graph.has_solution,
                "rows": np.diff(self._register_rows(graph), prepend=np.int32(0)),
            }
        if decision.extra_features is not None:
            arrays["extra_features"] = decision.extra_features
        # Feature by feature, values repeat and compress several times better.
        transposed = {name: np.ascontiguousarray(array.T) for name, array in arrays.items()}
        self._blocks.append(zlib.compress(safetensors.numpy.save(transposed), 1))
        self.positions.append(position)

    def write(self, path: Path, description: dict) -> None:
        lengths = [len(variables) // 4 for variables, _ in self._rows]
        arrays = {
            "blocks": np.frombuffer(b"".join(self._blocks), np.uint8),
            "block_starts": np.cumsum([0, *map(len, self._blocks)]),
            "row_starts": np.cumsum([0, *lengths], dtype=np.int32),
            "edge_variables": np.frombuffer(b"".join(row[0] for row in self._rows), np.int32),
            "edge_values": np.frombuffer(b"".join(row[1] for row in self._rows), np.float32),
            "parent": np.array([position.parent for position in self.positions], np.int64),
            "lp_bound": np.array([position.lp_bound for position in self.positions], float),
            "dual_bound": np.array([position.dual_bound for position in self.positions], float),
        }
        container.write_container(path, _FILE_TYPE, arrays, description)

    def _register_rows(self, state: BipartiteState) -> np.ndarray:
        edges = state.row_starts, state.edge_variables, state.edge_values
        if self._previous and all(map(np.array_equal, edges, self._previous[0], strict=True)):
            return self._previous[1]
        variables, values = state.edge_variables.tobytes(), state.edge_values.tobytes()
        starts = (4 * state.row_starts.astype(np.int64)).tolist()
        rows = ((variables[a:b], values[a:b]) for a, b in itertools.pairwise(starts))
        indices = np.array([self._rows.setdefault(row, len(self._rows)) for row in rows], np.int32)
        self._previous = edges, indices
        return indices


class Episode:
    """A validated episode file. Only its description and positions stay in memory."""

    def __init__(self, path: Path) -> None:
        arrays, self.description = container.read_container(path, _FILE_TYPE)
        self.path = path
        self.parent, self.lp_bound = arrays["parent"], arrays["lp_bound"]
        self.dual_bound, self._block_starts = arrays["dual_bound"], arrays["block_starts"]

    def __len__(self) -> int:
        return len(self.parent)

    def get_decision(self, index: int, features: str) -> Decision:
        """Return decision `index` with the state of the feature set `features`; "" for none."""
        is_graph = features in ("graph", EXTENDED)
        start, end = self._block_starts[index : index + 2].tolist()
        with container.open_container(self.path, _FILE_TYPE) as file:
            block = safetensors.numpy.load(zlib.decompress(file.get_slice("blocks")[start:end]))
            edges = [file.get_tensor(name) for name in _EDGE_KEYS] if is_graph else []
        arrays = {name: array.T for name, array in block.items()}
        action, gains = int(arrays["action"][0]), arrays["gains"]
        if not features:
            return Decision(action, gains)
        if is_graph:
            state = _build_state(arrays, *edges)
            if features == EXTENDED:
                state = append_features(state, arrays["extra_features"])
            return Decision(action, gains, graph=state)
        local = LocalState(arrays["features"], arrays["shortlist"], arrays["tableau"])
        return Decision(action, gains, local)


def _build_state(
    arrays: Arrays, starts: np.ndarray, variables: np.ndarray, values: np.ndarray
) -> BipartiteState:
    shape = len(starts) - 1, np.iinfo(np.int32).max
    matrix = scipy.sparse.csr_array((values, variables, starts), shape)[np.cumsum(arrays["rows"])]
    edges = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data
    nodes = arrays["variables"], arrays["constraints"]
    parts = *nodes, *edges, arrays["candidates"], arrays["has_solution"]
    return BipartiteState(*map(np.ascontiguousarray, parts))
