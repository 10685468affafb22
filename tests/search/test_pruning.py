import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cso_ray.errors import InputError
from cso_ray.parallel.pool import LocalPool
from cso_ray.search.labelling import label_rows, with_every_class
from cso_ray.search.pruning import Pruner
from cso_ray.search.solve import as_problem

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(4200, 12)) @ RNG.normal(size=(12, 98)) + 0.3 * RNG.normal(size=(4200, 98))
K = 515


@pytest.mark.parametrize("hinted", [False, True])
@pytest.mark.parametrize(
    "rows",
    [ROWS.astype(np.float32), ROWS.round(), ROWS + 1e9, ROWS * 1e-100],
    ids=["float32", "ties", "offset", "tiny"],
)
def test_it_finds_the_two_nearest_centres(rows, hinted):
    rows, centres, weights = rows.copy(), rows[:K].astype(float), RNG.random(len(rows))
    centres[7] = centres[300]
    rows[1001] *= 1e25
    assert Pruner.of(rows, centres)
    hints = RNG.integers(K, size=len(rows)) if hinted else None
    found = label_rows(as_problem(rows, weights, K, True), centres, LocalPool(2), True, hints=hints)
    squares, usual = cdist(rows, centres, "sqeuclidean"), np.arange(len(rows)) != 1001
    np.testing.assert_array_equal(found.labels[usual], squares.argmin(axis=1)[usual])
    assert found.inertia == pytest.approx(weights @ squares.min(axis=1), rel=1e-12)
    near, next_near = np.sqrt(np.sort(squares[usual])[:, :2].T)
    np.testing.assert_allclose(
        found.margins[usual], 1 - (near + (next_near == 0)) / (next_near + (next_near == 0)), atol=1e-6
    )


def test_rows_without_leading_axes_are_not_pruned():
    rows = RNG.normal(size=ROWS.shape)
    assert Pruner.of(rows, rows[1 : 1 + K] / 2) is None


def test_a_value_that_is_not_finite_is_named():
    rows = ROWS.copy()
    rows[1001, 5] = np.nan
    with pytest.raises(InputError, match=r"NaN at index \[1001, 5\]"):
        label_rows(as_problem(rows, None, K, True), ROWS[:K], LocalPool(1))


def test_centres_without_members_move_to_the_costliest_rows():
    problem, centres = as_problem(ROWS[:300], None, 20, True), ROWS[np.arange(20) // 4]
    filled = with_every_class(problem, label_rows(problem, centres, LocalPool(1)), LocalPool(1))
    squares = cdist(ROWS[:300], filled.centres, "sqeuclidean")
    np.testing.assert_array_equal(filled.labels, squares.argmin(axis=1))
    assert len(set(filled.labels)) == 20 and filled.cost == pytest.approx(squares.min(axis=1).sum())
