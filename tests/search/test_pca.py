import numpy as np
import pytest
from sklearn.decomposition import PCA

from cso_ray.search.pca import principal_axes


@pytest.mark.parametrize(("n", "rough"), [(20, False), (3000, False), (3000, True)])
def test_the_axes_are_those_of_scikit_learn(n, rough):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n, 30)) * 0.6 ** np.arange(30)
    rows -= rows.mean(axis=0)
    squares, axes = principal_axes(rows, guess=rng.normal(size=(30, 6)) if rough else None)
    expected = PCA(2).fit(rows)
    np.testing.assert_allclose(squares[:2], expected.singular_values_**2, rtol=1e-6)
    np.testing.assert_allclose(abs(expected.components_ @ axes[:, :2]), np.eye(2), atol=1e-5)
