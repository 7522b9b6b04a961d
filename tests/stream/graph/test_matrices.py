import numpy as np
from scipy import sparse

from coterie.stream.graph.matrices import from_scipy, to_scipy


def test_a_matrix_comes_back_whole_or_by_rows():
    dense = np.array([[0, 2, 0.5], [0, 0, 0], [3, 1, 0]])
    graph = from_scipy(sparse.csr_array(dense))
    assert np.array_equal(to_scipy(graph).toarray(), dense)
    assert np.array_equal(to_scipy(graph, np.array([2, 1])).toarray(), dense[[2, 1]])
