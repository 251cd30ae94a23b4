"""The GCNN of Gasse et al., with its linear layers applied per node rather than per edge."""

from typing import Any, NamedTuple

import numpy as np

from branchwise.networks.numpy_backend import Operations
from branchwise.networks.subgraph import Edges, Graph
from branchwise.networks.weights import GRAPH_WIDTH


class NodeEmbeddings(NamedTuple):
    """The embeddings of every constraint and of the target variables, after both convolutions."""

    constraints: Any
    variables: Any


def convolve(ops: Operations, graph: Graph) -> NodeEmbeddings:
    variables = _embed_features(ops, "variables", graph.variables)
    constraints = _embed_features(ops, "constraints", graph.constraints)
    constraints = _apply_half_convolution(
        ops, "to_constraints", constraints, variables, graph.to_constraints, graph.inverse_indices
    )
    targets = variables[: len(graph.to_targets.starts) - 1]
    targets = _apply_half_convolution(ops, "to_variables", targets, constraints, graph.to_targets)
    return NodeEmbeddings(constraints, targets)


def apply_output_head(ops: Operations, variables: Any) -> Any:
    return (_apply_layer(ops, "head", variables) @ ops.weights["score/weight"])[:, 0]


def _embed_features(ops: Operations, name: str, features: np.ndarray) -> Any:
    hidden = _apply_layer(ops, f"{name}/first", ops.standardize(name, ops.from_numpy(features)))
    return _apply_layer(ops, f"{name}/second", hidden)


def _apply_half_convolution(
    ops: Operations,
    name: str,
    targets: Any,
    sources: Any,
    edges: Edges,
    inverse_indices: np.ndarray | None = None,
) -> Any:
    """Apply the half convolution `name`.

    ReLU commutes with the positive pre-norm, and the message's linear layer with the sum, so both
    move out of the loop over edges and merge with the next layer. Its bias counts once per edge.
    """
    weights = ops.weights

    def project_targets(weight: Any) -> Any:
        product = ops.apply_linear(targets, weight)
        return product if inverse_indices is None else ops.take(product, inverse_indices)

    target_terms = project_targets(weights[f"{name}/target/weight"])
    source_terms = ops.apply_linear(sources, weights[f"{name}/source/weight"])
    values = ops.standardize("edges", ops.from_numpy(edges.values))
    sums = ops.aggregate_messages(name, target_terms, source_terms, edges, values)
    degree = ops.get_degrees(edges)
    if f"{name}/mean" in weights:
        sums /= degree.clip(min=1)
        degree = degree.clip(max=1)

    def merge_layers() -> tuple[Any, Any]:
        message = weights[f"{name}/message/weight"] * weights[f"{name}/edges/scale"]
        bias = weights[f"{name}/message/bias"][None]
        scale = ops.get_scale(f"{name}/sums", lambda: sums @ message + degree @ bias)
        join_weight = scale * weights[f"{name}/join/weight"][:GRAPH_WIDTH]
        return message @ join_weight, bias @ join_weight

    sum_weight, degree_weight = ops.get_cached(name, merge_layers)
    joined = ops.apply_linear(
        sums, sum_weight, accumulator=project_targets(weights[f"{name}/join/weight"][GRAPH_WIDTH:])
    )
    joined = ops.apply_linear(degree, degree_weight, accumulator=joined)
    hidden = ops.apply_bias_relu(joined, weights[f"{name}/join/bias"])
    ops.recycle(sums, source_terms)
    embeddings = _apply_layer(ops, f"{name}/out", hidden)
    ops.recycle(hidden)
    return embeddings


def _apply_layer(ops: Operations, name: str, x: Any) -> Any:
    return ops.apply_bias_relu(
        ops.apply_linear(x, ops.weights[f"{name}/weight"]), ops.weights[f"{name}/bias"]
    )
