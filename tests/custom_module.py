"""A user-defined module with the call signature that `train` accepts."""

import torch


class Messages(torch.nn.Module):
    def __init__(self, returns_embeddings):
        super().__init__()
        self.returns_embeddings = returns_embeddings
        self.rows, self.columns = torch.nn.Linear(5, 8), torch.nn.Linear(19, 8)
        self.out = torch.nn.Linear(8, 1)

    def forward(self, row_features, edge_index, edge_features, variable_features):
        rows = self.rows(row_features).tanh()
        columns = self.columns(variable_features).index_add(
            0, edge_index[1], edge_features * rows[edge_index[0]]
        )
        scores = self.out(columns.tanh())
        return (scores, rows, columns) if self.returns_embeddings else scores


MESSAGES = Messages(returns_embeddings=False)
