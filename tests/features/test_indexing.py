import numpy as np

from branchwise.features.indexing import select_top_k


def test_the_top_k_are_in_descending_order():
    scores = np.array([3, 9, -1, 4], np.float32)
    assert select_top_k(scores.copy(), 2).tolist() == [1, 3]
    assert select_top_k(scores.copy(), 9).tolist() == [1, 3, 0, 2]
