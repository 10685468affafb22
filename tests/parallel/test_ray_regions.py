"""A divided search on a real, private Ray."""

import numpy as np
import ray

from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.ray.session import ray_pool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solve import solve
from cso_ray.settings.search import PlaceSettings, SearchSettings


def test_regions_and_pruned_passes_give_one_answer_though_actors_are_lost(monkeypatch):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(4200, 8)) @ rng.normal(size=(8, 100))).astype(np.float32)
    settings, epochs = SearchSettings(generations=4, migration_interval=1), []
    local = solve(rows, 512, settings, Runtime(LocalPool(1)))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    with ray_pool(PlaceSettings(workers=2)) as pool:

        def lose_actors(*_):
            epochs.append(None)
            if len(epochs) == 3:
                ray.kill(pool._coordinator.actor)
                ray.kill(pool._group.workers[0].actor)

        remote = solve(rows, 512, settings, Runtime(pool, lose_actors))
    assert len(epochs) > 4
    assert (remote.cost, remote.work, remote.span, remote.moves) == (local.cost, local.work, local.span, local.moves)
    np.testing.assert_array_equal(remote.centres, local.centres)
