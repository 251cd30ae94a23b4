"""The GCNN as published, one message per edge, as a second implementation to compare with."""

import numpy as np
import torch


class PlainGCNN(torch.nn.Module):
    def __init__(self, weights):
        super().__init__()
        for name, array in weights.items():
            requires_grad = not name.endswith(("shift", "scale"))
            self.register_parameter(name, torch.nn.Parameter(torch.tensor(array), requires_grad))

    def forward(self, row_features, edge_index, edge_features, variable_features):
        rows, columns = edge_index
        constraints = self.embed("constraints", row_features)
        variables = self.embed("variables", variable_features)
        edges = self.standardise("edges", edge_features)
        constraints = self.apply_half_convolution(
            "to_constraints", constraints, variables, rows, columns, edges
        )
        variables = self.apply_half_convolution(
            "to_variables", variables, constraints, columns, rows, edges
        )
        return self.linear("score", self.linear("head", variables).relu())[:, 0]

    @torch.no_grad()
    def score_ecole_observation(self, state):
        """Return the scores of an observation of Ecole's NodeBipartite."""
        return self(
            torch.from_numpy(state.row_features.astype(np.float32)),
            torch.from_numpy(state.edge_features.indices.astype(np.int64)),
            torch.from_numpy(state.edge_features.values.astype(np.float32))[:, None],
            torch.from_numpy(state.variable_features.astype(np.float32)).nan_to_num_(),
        ).numpy()

    def apply_half_convolution(self, name, targets, sources, receivers, senders, edges):
        z = (
            self.linear(f"{name}/target", targets.index_select(0, receivers))
            + self.linear(f"{name}/edge", edges)
            + self.linear(f"{name}/source", sources.index_select(0, senders))
        )
        messages = self.linear(f"{name}/message", self.rescale(f"{name}/edges", z).relu())
        sums = self.rescale(
            f"{name}/sums", torch.zeros_like(targets).index_add(0, receivers, messages)
        )
        joined = self.linear(f"{name}/join", torch.cat([sums, targets], 1)).relu()
        return self.linear(f"{name}/out", joined).relu()

    def embed(self, name, x):
        hidden = self.linear(f"{name}/first", self.standardise(name, x)).relu()
        return self.linear(f"{name}/second", hidden).relu()

    def standardise(self, name, x):
        return self.rescale(name, x - getattr(self, f"{name}/shift"))

    def rescale(self, name, x):
        return x * getattr(self, f"{name}/scale")

    def linear(self, name, x):
        return torch.nn.functional.linear(
            x, getattr(self, f"{name}/weight").T, getattr(self, f"{name}/bias", None)
        )
