"""Which clusterings travel together, and what a worker leaves for others."""

from dataclasses import replace

import pytest

from cso_ray.batch import groups, perform
from cso_ray.batch.clustering import Clustering, ClusteringKey
from cso_ray.batch.groups import JobGroups
from cso_ray.batch.identity import Identities
from cso_ray.batch.perform import WorkItem, perform_on_worker
from cso_ray.batch.plan import read_plan
from cso_ray.parallel.ray.workers import fair_share


def named(job, count):
    return [Clustering(ClusteringKey(f"{job}/{at}", f"{job}/seed={at}", ""), None) for at in range(count)]


def test_groups_follow_the_time_of_their_job_and_shrink_towards_the_end():
    clusterings = named("quick", 1000) + named("slow", 30)
    waiting = JobGroups(clusterings, lambda: 4, lambda _: 0)
    drawn = [next(waiting), next(waiting)]
    waiting.timed(clusterings[0], groups.GROUP_SECONDS / 32)
    waiting.timed(clusterings[-1], 60)
    drawn += waiting
    assert [one for group in drawn for one in group] == clusterings
    sizes = list(map(len, drawn))
    assert sizes[:3] == [1, 1, 32] and sizes[2:] == sorted(sizes[2:], reverse=True) and sizes[-30:] == [1] * 30


def test_large_files_and_suspects_of_a_crash_keep_groups_small():
    clusterings = named("job", 100)
    waiting = JobGroups(clusterings, lambda: 1, lambda _: groups.GROUP_BYTES // 3)
    waiting.timed(clusterings[0], 0)
    waiting.put_back(next(waiting), alone=True)
    assert [len(next(waiting)) for _ in range(4)] == [1, 1, 1, 3]


def test_a_worker_hands_back_what_it_cannot_see_and_the_rest_of_a_slow_group(batch, sheets, tmp_path, monkeypatch):
    sheets(3)
    first, second, third = read_plan(batch({"name": "each", "each": True})).clusterings
    elsewhere = third.with_files(lambda file: replace(file, location=str(tmp_path / "unmounted.png")))
    group = [WorkItem(one, None, None) for one in (first, second, elsewhere)]
    monkeypatch.setattr(perform, "GROUP_SECONDS", 3600)
    done = [result.entry for result in perform_on_worker(None, group)]
    assert [(entry.k, entry.fingerprint) for entry in done] == [
        (4, Identities().fingerprint(one.job)) for one in (first, second)
    ]
    monkeypatch.setattr(perform, "GROUP_SECONDS", 0)
    assert len(perform_on_worker(None, group)) == 1


@pytest.mark.parametrize(("others", "share"), [([], 12), ([1], 11), ([50], 6), ([50, 2], 5), ([50, 50, 50], 3)])
def test_a_pool_gets_an_even_share_and_what_others_leave(others, share):
    assert fair_share(12, others) == share
