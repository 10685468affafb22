"""A cluster from plain `ray start`, in namespaces whose only network is loopback."""

import json
import os
import re
import signal
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from microscope import save_plate
from namespaces import DASHBOARD_PORT, GCS_PORT, wait_for
from PIL import Image, ImageDraw
from sheets import answers, finished

from cso_ray import run_batch
from cso_ray.networks.weights import DINO

# Ray swaps 127.0.0.1 for the address of the default route, but takes these as they are.
HEAD, SECOND, THIRD = "127.0.0.2", "127.0.0.3", "127.0.0.4"
JOIN = ("--address", f"{HEAD}:{GCS_PORT}")
SUBMIT = ("--address", f"http://{HEAD}:{DASHBOARD_PORT}")
EACH = {"name": "each", "each": True}
KEY, SECRET = "test-key-id", "test-secret-key"
# SeaweedFS also talks through sockets in /tmp that it names by port, so two servers need ports of their own.
PORTS = {part: 20_000 + 4 * (os.getpid() % 600) + at for at, part in enumerate(("master", "volume", "filer", "s3"))}
S3 = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{PORTS['s3']}"}

# Sends itself a signal while a new file moves into the bucket.
CUT_SWAP = """
import os, signal, sys
from cso_ray.io import bucket, locks, publish
locks.LEASE_SECONDS, move = 1, bucket.Bucket.move
def cut(store, origin, target):
    if target == "new.csv":
        os.kill(os.getpid(), getattr(signal, "SIG" + sys.argv[1]))
    move(store, origin, target)
bucket.Bucket.move = cut
publish.publish("s3://lab/one", [("new.csv", b"new"), ("result.json", b"new")])
"""
# Fetches through a proxy that compresses each answer, and ends a download early as if it were whole.
FETCH_BY_PROXY = """
import gzip, http.server, subprocess, sys, threading, requests
job, head, share = sys.argv[1:]
class Proxy(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = requests.request(self.command, head + self.path, data=body, headers=dict(self.headers))
        end = int(len(answer.content) * float(share)) if "/logs/file" in self.path else None
        self.send_response(answer.status_code)
        self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(gzip.compress(answer.content[:end]))
    do_POST = do_GET
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call(["cso-ray", "fetch", job, "--address", f"http://127.0.0.1:{server.server_port}"]))
"""
WEIGHTS = """
import sys
from cso_ray.errors import InputError
from cso_ray.networks.weights import DINO, SAM, weights_file
from cso_ray.parallel.ray.session import ray_pool
from cso_ray.settings.search import PlaceSettings
def use(weights):
    file = weights_file(weights)
    return file, file.read_text(), file.stat().st_mtime_ns
with ray_pool(PlaceSettings(address=sys.argv[1])) as pool:
    copies = set(pool.map(use, [DINO] * 20))
    print(*min(copies)[:2], len(copies))
    try:
        list(pool.map(use, [SAM]))
    except InputError as error:
        print(type(error).__name__, error)
"""
# A Python that has neither cso-ray nor its metadata, unless Ray brings the package.
ONLY_IF_SHIPPED = """
import importlib.machinery, importlib.metadata, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "cso_ray":
            shipped = [folder for folder in sys.path if "/runtime_resources/" in folder]
            if not (spec := importlib.machinery.PathFinder.find_spec(name, shipped)):
                raise ModuleNotFoundError("not installed")
            return spec
sys.meta_path.insert(0, Finder)
known = importlib.metadata.distribution
importlib.metadata.distribution = lambda name: known("no-such-package" if name == "cso-ray" else name)
"""
SHIPPED = """
import sys, time, ray, cso_ray
from cso_ray.parallel.ray.session import ray_pool
from cso_ray.settings.search import PlaceSettings
ray.init(sys.argv[1], log_to_driver=False, runtime_env={"py_modules": [cso_ray], "excludes": ["__pycache__"]})
def where(_):
    import cso_ray.tasks.job
    return time.sleep(0.1) or ray.util.get_node_ip_address(), cso_ray.tasks.job.__file__
with ray_pool(PlaceSettings()) as pool:
    print(next(file for node, file in pool.map(where, range(3000)) if node == sys.argv[2]))
"""


@pytest.fixture(scope="module")
def cluster(machine):
    machine.environment |= S3 | {"AWS_DEFAULT_REGION": "us-east-1", "CSO_RAY_MODELS": str(machine.home / "models")}
    machine.start_ray(HEAD, 2, machine.home / "a")
    return machine


def local(path):
    run_batch(path, output=path.parent / "local", backend="local")
    return answers(path.parent / "local")


def titled(cluster, title):
    return [pid for pid, line in cluster.processes().items() if title in line]


def kill(cluster, title):
    """End the newest process of the test's own cluster that has this in its command line."""
    victim = wait_for(lambda: titled(cluster, title), title)[-1]
    os.kill(victim, signal.SIGKILL)
    return victim


def ended(process):
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, out + err
    return out


def test_a_batch_outlives_a_killed_worker_and_resumes_after_a_killed_driver(cluster, batch, sheets, tmp_path):
    sheets(24)
    path = batch(EACH)
    driver = cluster.start("cso-ray", "run", path, *JOIN)
    wait_for(lambda: finished(tmp_path / "results") >= 2, "results")
    kill(cluster, "ray::Worker")
    wait_for(lambda: finished(tmp_path / "results") >= 8, "more results")
    kill(cluster, "cso-ray run")
    driver.communicate()
    assert "done before" in cluster.run("cso-ray", "run", path, *JOIN, check=True).stdout
    assert answers(tmp_path / "results") == local(path)


def test_a_search_outlives_a_killed_coordinator_and_worker(cluster, batch, tmp_path):
    np.save(tmp_path / "points.npy", np.random.default_rng(0).random((500, 2)))
    search = {"k": 25, "islands": 4, "generations": 100, "migration_interval": 1}
    path = batch({"name": "one", "task": "table", "inputs": ["points.npy"]} | search)
    driver = cluster.start("cso-ray", "run", path, *JOIN)
    assert any("Searching" in line for line in driver.stdout)
    first = kill(cluster, "ray::CoordinatorHost")
    kill(cluster, "ray::Worker")
    wait_for(lambda: set(titled(cluster, "ray::CoordinatorHost")) - {first}, "a new coordinator")
    ended(driver)
    assert answers(tmp_path / "results") == local(path)


def test_workers_need_not_see_the_drivers_disk(cluster, batch, sheets, tmp_path):
    sheets(3)
    batch(EACH, {"name": "pooled"})
    (tmp_path / "private").mkdir()
    line = f"mount --bind . private && cso-ray run private/batch.yaml {' '.join(JOIN)}"
    cluster.run("unshare", "--mount", "sh", "-c", line, cwd=tmp_path, check=True)
    assert answers(tmp_path / "results") == local(tmp_path / "batch.yaml")
    assert not any((tmp_path / "private").iterdir())


def test_ray_job_submit_and_submit_run_side_by_side(cluster, batch, sheets, tmp_path):
    files = sheets(4)
    linked = {"name": "linked", "task": "images", "k": 2, "folders": "link"}
    path = batch(EACH, {"name": "pooled"}, {"name": "again", "task": "apply", "model": "pooled"}, linked)
    job = ["ray", "job", "submit", *SUBMIT, "--submission-id=plain", "--working-dir=.", "--"]
    plain = cluster.start(*job, "cso-ray", "run", "batch.yaml", cwd=tmp_path)
    ours = cluster.start("cso-ray", "submit", path, *SUBMIT, "-o", tmp_path.with_name("submitted"))
    assert "cso-ray fetch plain" in ended(plain) and "Clusterings: 7 of 7" in ended(ours)
    cluster.run("cso-ray", "fetch", "plain", *SUBMIT, "-o", tmp_path / "fetched", check=True)
    assert answers(tmp_path / "fetched") == answers(tmp_path.with_name("submitted")) == local(path)
    assert {link.readlink() for link in tmp_path.with_name("submitted").glob("linked/classes/*/*")} == set(files)
    assert run_batch(path, output=tmp_path.with_name("submitted")).reused == 7


def test_channel_files_travel_together(cluster, batch, tmp_path):
    save_plate(tmp_path / "plate")
    wells = {"inputs": ["plate"], "k": 2, "channel_files": "DAPI,GFP"}
    path = batch(EACH | wells, {"name": "pooled"} | wells, {"name": "palette", "task": "pixels"} | wells)
    cluster.run("cso-ray", "submit", path, *SUBMIT, cwd=tmp_path, check=True)
    assert answers(tmp_path / "results") == local(path) and (tmp_path / "results/each/A02/objects.csv").exists()


def test_metadata_goes_with_a_submitted_job_and_its_exports_come_back(cluster, batch, sheets, tmp_path):
    sheets(2)
    (tmp_path / "wells.csv").write_text("image,dose\nsheet0,5\nsheet1,10\n")
    path = batch(EACH | {"each": False, "metadata": "wells.csv", "group": "dose", "export": "crops,roi,xlsx"})
    cluster.run("cso-ray", "submit", path, *SUBMIT, cwd=tmp_path, check=True)
    result = tmp_path / "results/each"
    assert (result / "groups.csv").read_text().splitlines()[1].startswith("5,1,,3,0.25,")
    assert len(list(result.glob("crops/*/sheet0_*.png"))) == 12
    assert (result / "sheet0.rois.zip").exists() and (result / "results.xlsx").exists()


def test_labels_and_a_reference_scale_a_batch_and_a_submitted_one_alike(cluster, batch, tmp_path):
    photo = Image.new("RGB", (400, 100), "#eeeeee")
    for column, radius, colour in [(50, 40, "#c8961e"), *((x, 20, "#3c7828") for x in (140, 210, 280, 350))]:
        ImageDraw.Draw(photo).circle((column, 50), radius, colour)
    photo.save(tmp_path / "photo.png")
    (tmp_path / "labels.csv").write_text("row,col,class\n50,50,coin\n50,140,pea\n")
    options = {"labels": "labels.csv", "reference": "coin=20", "unit": "mm", "segmenter": "threshold", "k": 2}
    path = batch({"name": "scaled", "inputs": ["photo.png"], "by": "colour"} | options)
    cluster.run("cso-ray", "submit", path, *SUBMIT, cwd=tmp_path, check=True)
    run_batch(path, output=tmp_path / "here")
    for folder in "results", "here":
        lengths = pd.read_csv(tmp_path / folder / "scaled/classes.csv", index_col="name")["major_axis_mean"]
        assert lengths.to_dict() == pytest.approx({"coin": 20, "pea": 10}, rel=0.05)


def test_submit_sends_large_and_ignored_inputs_and_exits_with_the_batchs_status(cluster, batch, sheets, tmp_path):
    big, _ = sheets(2)
    big.write_bytes(big.read_bytes() + np.random.default_rng(0).bytes(101 << 20))
    big.with_name("bad.png").write_text("no picture")
    (tmp_path / ".gitignore").write_text("*.png\n")
    done = cluster.run("cso-ray", "submit", path := batch(EACH), *SUBMIT, cwd=tmp_path)
    assert done.returncode == 1 and "bad.png" in done.stderr, done.stderr
    assert answers(tmp_path / "results") == local(path) and len(list(tmp_path.glob("results/each/*"))) == 2
    job = re.search(r"Submitted as (\S+)", done.stdout)[1]
    wait_for(lambda: not list(cluster.home.glob(f"a/session_2*/**/cso-ray/{job}*")), "the head to be cleared")


def test_a_detached_batch_can_be_watched_stopped_fetched_and_resumed(cluster, batch, sheets, tmp_path):
    sheets(4)
    np.save(tmp_path / "points.npy", np.random.default_rng(0).random((500, 2)))
    path = batch(EACH, {"name": "endless", "task": "table", "inputs": ["points.npy"], "k": 25, "max_time": 3000})
    job = re.search(r"Submitted as (\S+)", cluster.run("cso-ray", "submit", path, *SUBMIT, "--detach").stdout)[1]
    wait_for(lambda: sum(map(finished, cluster.home.glob(f"a/session_2*/cso-ray/{job}/results"))) == 4, "results")
    assert f"{job}: running" in cluster.run("cso-ray", "status", job, *SUBMIT).stdout
    assert f"{job}: stopped" in cluster.run("cso-ray", "stop", job, *SUBMIT).stdout
    if not version("ray").startswith("2.52."):  # It serves no files, so there is no download to cut.
        cut = cluster.run(sys.executable, "-c", FETCH_BY_PROXY, job, SUBMIT[1], "0.6")
        assert cut.returncode == 2 and "did not arrive whole" in cut.stderr, cut.stderr
    fetched = cluster.run(sys.executable, "-c", FETCH_BY_PROXY, job, SUBMIT[1], "1")
    assert not list(cluster.home.glob(f"a/session_2*/logs/cso-ray/{job}*"))
    assert fetched.returncode == 1 and "4 done, 1 not finished" in fetched.stdout, fetched.stderr
    assert "4 done before" in cluster.run("cso-ray", "submit", batch(EACH), *SUBMIT, check=True).stdout
    assert answers(tmp_path / "results") == local(path)


@pytest.fixture(scope="module")
def bucket(cluster, needs):
    """Runs a line of Python with `s3`, a client of a real S3 server that has the bucket `lab`."""
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (cluster.home / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (cluster.home / "weed").mkdir()
    sizes = ["-master.volumeSizeLimitMB=64", "-volume.max=32", "-master.telemetry=false", "-master.electionTimeout=1s"]
    with (cluster.home / "weed.log").open("w") as log:
        server = [needs("weed"), "server", "-ip=127.0.0.1", "-dir=weed", "-s3", "-s3.config=s3.json", *sizes]
        cluster.start(*server, *(f"-{part}.port={port}" for part, port in PORTS.items()), stdout=log, stderr=log)

    def call(line, check=True):
        return cluster.run(sys.executable, "-c", f"import s3fs; s3 = s3fs.S3FileSystem(); {line}", check=check)

    wait_for(lambda: not call("s3.makedirs('lab', True); s3.pipe('lab/up', b'1')", False).returncode, "the S3 server")
    yield call
    for port in PORTS.values():
        for number in port, port + 10_000:  # the second is for gRPC
            for socket in Path("/tmp").glob(f"seaweedfs-*-{number}.sock"):
                socket.unlink()


def test_inputs_and_output_may_lie_in_a_bucket(cluster, bucket, batch, sheets, tmp_path):
    files = sheets(4)
    expected = local(batch(EACH))
    bucket(f"s3.put({[str(file) for file in files[:2]]}, 'lab/sheets/')")
    path = batch(EACH | {"inputs": ["s3://lab/sheets/*.png"]}, output="s3://lab/out")
    said = cluster.run("cso-ray", "run", path, check=True).stdout
    bucket(f"s3.put({[str(file) for file in files[2:]]}, 'lab/sheets/'); s3.rm('lab/out/each/sheet0/objects.csv')")
    said += cluster.run("cso-ray", "submit", path, *SUBMIT, check=True).stdout
    assert "Clusterings: 3 of 3" in said
    assert "4 done before" in cluster.run("cso-ray", "run", path, check=True).stdout
    bucket(f"s3.get('lab/out', {str(tmp_path / 'out')!r}, recursive=True)")
    assert answers(tmp_path / "out") == expected and (tmp_path / "out/summary.csv").read_text().count(",ok,") == 4

    refused = cluster.run("cso-ray", "run", path, env={"AWS_SECRET_ACCESS_KEY": f"{SECRET}-wrong"})
    assert refused.returncode == 2 and "Traceback" not in refused.stderr
    kept = [*(tmp_path / "out").rglob("*"), *cluster.home.glob("a/session_2*/logs/**/*")]
    written = b"".join(file.read_bytes() for file in kept if file.is_file()) + (said + refused.stderr).encode()
    assert KEY.encode() not in written and SECRET.encode() not in written


def test_a_real_bucket_keeps_edits_inputs_and_the_result_of_a_swap_that_was_cut(cluster, bucket, tmp_path):
    (tmp_path / "points.csv").write_text("x\n1\n2\n8\n9\n")
    command = ["cso-ray", "table", tmp_path / "points.csv", "-k", "2", "-o", "s3://lab/one"]
    cluster.run(*command, check=True)
    refused = cluster.run("cso-ray", "table", "s3://lab/one/rows.csv", "-k", "2", "-o", "s3://lab/one/")
    assert refused.returncode == 2 and "would replace" in refused.stderr
    bucket("s3.pipe('lab/one/rows.csv', b'my edit')")
    listing = "print({key: s3.cat(key) for key in s3.find('lab/one') if '.cso-ray' not in key})"
    before = bucket(listing).stdout
    for cut in ("KILL", "INT"):
        stopped = cluster.run(sys.executable, "-c", CUT_SWAP, cut)
        assert stopped.returncode == -getattr(signal, f"SIG{cut}"), stopped.stderr
    assert bucket(listing).stdout == before
    assert "s3://lab/one/rows.csv.edited" in cluster.run(*command, check=True).stdout
    bucket("assert s3.cat('lab/one/rows.csv.edited') == b'my edit'")
    left = bucket("print(*s3.find('lab/one/.cso-ray'))").stdout.split()
    assert [key for key in left if not key.endswith("/")] == ["lab/one/.cso-ray/files.json"]  # empty folders may linger


@pytest.mark.parametrize(
    ("command", "address", "token", "cause"),
    [
        ("run", f"{HEAD}:1", None, "No Ray cluster answers"),
        ("run", f"{HEAD}:{DASHBOARD_PORT}", None, "usually 6379"),
        ("run", SUBMIT[1], None, "a URL is for submit"),
        ("run", JOIN[1], "wrong", "token"),
        ("submit", f"http://{HEAD}:1", None, "No Ray job server answers"),
        ("submit", SUBMIT[1], "wrong", "token"),
    ],
)
def test_a_wrong_address_or_token_is_told_in_a_sentence(cluster, batch, sheets, command, address, token, cause):
    sheets(1)
    environment = {"RAY_AUTH_TOKEN": token or cluster.token}
    done = cluster.run("cso-ray", command, batch(EACH), "--address", address, env=environment)
    assert done.returncode == 2 and cause in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr


def test_a_machine_that_is_no_node_is_sent_to_submit(cluster, batch, sheets):
    sheets(1)
    done = cluster.run("unshare", "--pid", "--fork", "--mount-proc", "cso-ray", "run", batch(EACH), *JOIN)
    assert done.returncode == 2 and "is not a node of the cluster" in done.stderr, done.stderr


def with_startup_code(folder: Path, code: str):
    (folder / "site").mkdir()
    (folder / "site" / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(folder / "site")}


def test_another_version_of_ray_is_told_in_a_sentence(cluster, batch, sheets, tmp_path):
    sheets(1)
    older = with_startup_code(tmp_path, "import ray; ray.__version__ = '2.0.0'")
    done = cluster.run("cso-ray", "run", batch(EACH), *JOIN, env=older)
    assert done.returncode == 2 and re.fullmatch(r"cso-ray: Version mismatch.* 2\.0\.0.*\n", done.stderr), done.stderr


def test_nodes_get_the_weights_from_the_driver_once(cluster, tmp_path):
    """The driver has a folder of models of its own, and the node has neither the file nor a way out."""
    snapshot = f"models--facebook--dinov2-small/snapshots/{DINO.revision}/model.safetensors"
    (tmp_path / snapshot).parent.mkdir(parents=True)
    (tmp_path / snapshot).write_bytes(b"weights")
    own = {"CSO_RAY_MODELS": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    *copies, refusal = cluster.run(sys.executable, "-c", WEIGHTS, JOIN[1], env=own, check=True).stdout.splitlines()
    assert copies == [f"{cluster.home}/models/{snapshot} weights 1"]
    assert refusal.startswith("WeightsError The network facebook/sam")


def test_a_node_that_joins_gets_work_and_one_without_the_package_is_passed_over(cluster, batch, sheets, tmp_path):
    """Last, because the cluster keeps these nodes."""
    code = (
        "import sys; from cso_ray.parallel.ray.session import *; from cso_ray.settings.search import *; import time\n"
        f"with ray_pool(PlaceSettings(address={JOIN[1]!r})) as pool:\n"
        "    for call, _ in enumerate(pool.map(time.sleep, [0.1] * 9999)):\n"
        "        print(end='' if call else 'working\\n', flush=True)\n"
        f"        if {SECOND!r} in pool.calls_by_node: sys.exit(0)\n"
        "sys.exit(1)"
    )
    driver = cluster.start(sys.executable, "-c", code)
    assert driver.stdout.readline() == "working\n"
    cluster.start_ray(SECOND, 1, cluster.home / "b", head=HEAD)
    ended(driver)

    cluster.start_ray(THIRD, 1, cluster.home / "c", head=HEAD, env=with_startup_code(tmp_path, ONLY_IF_SHIPPED))
    sheets(12)
    path = batch(EACH | {"seed": [0, 1, 2]})
    said = cluster.run("cso-ray", "run", path, *JOIN, check=True).stdout
    assert f"The node {THIRD} cannot load cso-ray (not installed), and was passed over." in said
    assert THIRD not in said.partition("Calls by node")[2].splitlines()[0]

    where = cluster.run(sys.executable, "-c", SHIPPED, JOIN[1], THIRD, check=True).stdout
    assert "/runtime_resources/" in where
