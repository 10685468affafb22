"""Finding and reading inputs on a real S3 server."""

import json
import sys

import pytest
from batch.test_ray_cluster import S3, bucket  # noqa: F401

PROGRAM = """
import json, sys, s3fs
from cso_ray import InputError, apply_model, cluster_table, run_batch
from cso_ray.io.discovery import find_inputs, find_one
from cso_ray.io.storage import as_input_error

s3, seen = s3fs.S3FileSystem(), {}
for key in (
    "lake/year=2020/month=01/a.csv", "lake/year=2021/month=01/b.csv", "lake/year=2021/month=02/c.csv",
    "lake/year=2021/month=01/_SUCCESS", "lake/year=2021/month=01/b.pdf", "lake/_backup/month=01/a.csv",
    "run::1/a::b.csv", "odd [1].csv",
):
    s3.call_s3("put_object", Bucket="lab", Key=key, Body=b"x,y\\n1,2\\n2,1\\n8,9\\n9,8\\n")
for pattern in sys.argv[1:]:
    found = find_inputs([f"s3://lab/{pattern}"], [".csv", ".parquet"])
    seen[pattern] = [[source.name for source in found if source.read()], found.notes]

cluster_table("s3://lab/run::1", k=2).save("s3://lab/result")
seen["applied"] = apply_model("s3://lab/result", "s3://lab/lake/year=2020").counts.tolist()
with open("apply.yaml", "w") as file:
    file.write("jobs: [{name: a, task: apply, model: 's3://lab/result/', inputs: 's3://lab/lake'}]")
seen["batch"] = run_batch("apply.yaml").rows[0].status

def refusal(read):
    try:
        read()
    except InputError as error:
        return str(error)

with s3.open("lab/big/a.csv", "wb", block_size=5 << 20) as file:  # An upload in parts has an ETag of another form.
    for _ in range(2):
        file.write(bytes(6 << 20))
listed, named = find_one("s3://lab/big", [".csv"]), find_one("s3://lab/big/a.csv", [".csv"])
seen["unchanged"] = [refusal(listed.read), refusal(named.read)]
with named.open() as opened:
    s3.pipe("lab/big/a.csv", b"1" * (12 << 20))
    seen["changed"] = [refusal(listed.read), refusal(named.read), refusal(as_input_error("a.csv")(opened.read))]

import numpy as np, pyarrow as pa, pyarrow.parquet as pq
from cso_ray.io.tables.formats import open_table
fetched, fetch = [], s3fs.S3File._fetch_range
s3fs.S3File._fetch_range = lambda *arguments: fetched.append(len(content := fetch(*arguments))) or content
seen["parquet"] = {}
for name, (rows, columns, group) in {
    "one group": (3_000_000, 3, 3_000_000), "many groups": (200_000, 20, 5_000), "wide": (4_000, 1_000, 1_000)
}.items():
    table = pa.table({str(at): values for at, values in enumerate(np.random.default_rng(0).random((columns, rows)))})
    pq.write_table(table, "a.parquet", row_group_size=group, use_dictionary=False, compression="none")
    s3.put("a.parquet", "lab/a.parquet")
    source = find_one("s3://lab/a.parquet", [".parquet"])
    fetched.clear()
    assert pa.Table.from_batches(open_table(source).batches()).equals(table)
    seen["parquet"][name] = sum(fetched) / source.version.size, len(fetched)
print(json.dumps(seen))
"""
ALL = ["year=2020/month=01/a.csv", "year=2021/month=01/b.csv", "year=2021/month=02/c.csv"]
FINDS = {
    "lake/year=202?/month=01/*": [ALL[:2], ["Passed over: 1 .pdf file, 1 hidden file."]],
    "lake/": [ALL, ["Passed over: 1 .pdf file, 1 hidden file, 1 hidden folder."]],
    "lake/**": [ALL, ["Passed over: 1 .pdf file, 1 hidden file, 1 hidden folder."]],
    "lake/*/month=02": [["c.csv"], []],
    "lake/_backup": [["a.csv"], []],
    "run::1/a::b.csv": [["a::b.csv"], []],
    "run::?/*": [["a::b.csv"], []],
    "odd [1].csv": [["odd [1].csv"], []],
}


@pytest.fixture(scope="module")
def cluster(machine):
    """These tests need the bucket's server, but no Ray."""
    machine.environment |= S3 | {"AWS_DEFAULT_REGION": "us-east-1"}
    return machine


@pytest.fixture(scope="module")
def seen(cluster, bucket):  # noqa: F811
    return json.loads(cluster.run(sys.executable, "-c", PROGRAM, *FINDS, check=True).stdout)


@pytest.mark.parametrize("pattern", FINDS)
def test_a_url_finds_its_files_and_counts_the_rest(seen, pattern):
    assert seen[pattern] == FINDS[pattern]


def test_the_folder_of_a_result_serves_as_a_model(seen):
    assert (seen["applied"], seen["batch"]) == ([2, 2], "ok")


def test_a_pass_over_parquet_fetches_it_about_once_in_few_requests(seen):
    assert all(1 <= ratio < 1.5 and requests < 20 for ratio, requests in seen["parquet"].values()), seen["parquet"]


def test_an_object_that_is_replaced_is_refused_even_while_it_is_open(seen):
    assert seen["unchanged"] == [None, None]
    assert ["has changed since it was read" in (message or "") for message in seen["changed"]] == [True] * 3, seen
