"""The private Ray keeps to itself and leaves nothing behind. These run where there is no network to reach."""

import json
import os
import signal
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import pytest
from namespaces import wait_for
from sheets import finished

# Every Python that Ray starts loads this, and so reports each host that it would look up or call.
WITNESS = """
import os, sys

def note(text):
    with open(os.environ["WITNESS"], "a") as log:
        print(text, file=log)

def watch(event, arguments):
    if event == "socket.getaddrinfo" or event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host not in (None, "localhost", "127.0.0.1", "::1"):
            note(f"outside {host}")
            raise OSError("no way out")

note("python " + " ".join(sys.orig_argv[1:3]))
sys.addaudithook(watch)
"""
PROGRAM = """
import json, os, signal, subprocess, sys, time
from cso_ray.parallel.ray.session import ray_pool
from cso_ray.settings.search import PlaceSettings
from cso_ray.kernels.compile import on_compile
import slow

def first_use(_):
    compiled = []
    on_compile(lambda: compiled.append(1))
    slow.double(1)
    time.sleep(0.1)
    return os.getpid(), os.environ["HOME"], len(compiled)

before = dict(os.environ), signal.getsignal(signal.SIGTERM)
with ray_pool(PlaceSettings(workers=2)) as pool:
    import ray
    while len(set(pool.map(lambda _: time.sleep(0.1) or os.getpid(), range(2)))) < 2:
        pass
    workers = sorted(set(pool.map(first_use, range(2))))
    listeners = subprocess.check_output(["ss", "-ltunH"], text=True).splitlines()
    knock = f"import ray; ray.init({ray.get_runtime_context().gcs_address!r})"
    stranger = subprocess.run([sys.executable, "-S", "-c", f"import sys; sys.path = {sys.path!r}; {knock}"],
                              capture_output=True, text=True).stderr
restored = before == (dict(os.environ), signal.getsignal(signal.SIGTERM))
print(json.dumps({"workers": workers, "listeners": listeners, "stranger": stranger, "restored": restored}))
"""
KERNEL = "from cso_ray.kernels.compile import kernel\n\n@kernel\ndef double(x):\n    return 2 * x\n"
NOBODY = "127.0.0.1:1"
# What a user's shell has: none of the settings that keep the test clusters quiet.
PLAIN = ["env", *(f"--unset=RAY_{name}" for name in ("AUTH_MODE", "AUTH_TOKEN", "USAGE_STATS_ENABLED"))]


@pytest.fixture(scope="module")
def seen(machine, needs):
    needs("ss")
    (machine.home / "ray_bootstrap_config.yaml").unlink()
    for name, text in {"sitecustomize": WITNESS, "program": PROGRAM, "slow": KERNEL}.items():
        (machine.home / f"{name}.py").write_text(text)
    log = machine.home / "witness.txt"
    environment = {"PYTHONPATH": str(machine.home), "WITNESS": str(log), "NUMBA_CACHE_DIR": str(machine.home / "numba")}
    environment["RAY_ADDRESS"] = NOBODY  # Nobody asked for that cluster, so the Ray is a private one.
    out = machine.run(*PLAIN, sys.executable, "program.py", env=environment, check=True).stdout
    return json.loads(out) | {"log": log.read_text(), "left": list(machine.processes().values())[1:]}


def test_it_asks_nothing_of_the_outside(seen):
    assert "dashboard" in seen["log"], "the process that would ask was not watched"
    assert "outside" not in seen["log"]


def test_it_listens_on_loopback_only(seen):
    hosts = {ip_address(line.split()[4].rpartition(":")[0].strip("[]")) for line in seen["listeners"]}
    assert hosts and all((getattr(host, "ipv4_mapped", None) or host).is_loopback for host in hosts)


def test_a_process_without_its_token_cannot_join(seen):
    assert "AuthenticationError" in seen["stranger"]


def test_it_leaves_the_caller_as_it_was(seen, machine):
    assert seen["restored"] and seen["left"] == []
    assert {home for _, home, _ in seen["workers"]} == {str(machine.home)}
    assert not (machine.home / ".ray").exists()


def test_only_one_worker_compiles(seen):
    assert sorted(compiled for _, _, compiled in seen["workers"]) == [0, 1]


@pytest.mark.parametrize(("backend", "job"), [("ray", {}), ("auto", {"RAY_JOB_CONFIG_JSON_ENV_VAR": "{}"})])
def test_ray_address_is_joined_when_ray_is_asked_for_and_in_a_job(machine, batch, sheets, backend, job):
    sheets(1)
    done = machine.run("cso-ray", "run", batch({"name": "one", "backend": backend}), env=job | {"RAY_ADDRESS": NOBODY})
    assert f"No Ray cluster answers at {NOBODY}" in done.stderr


@pytest.mark.parametrize(
    ("moment", "how"), [("starting", "INT"), ("working", "INT"), ("starting", "TERM"), ("working", "TERM to all")]
)
def test_ctrl_c_and_sigterm_leave_nothing_running(machine, batch, sheets, tmp_path, moment, how):
    sheets(24)
    path = batch({"name": "each", "each": True, "seed": [*range(20)]})
    driver = machine.start(*PLAIN, "--default-signal=INT", "cso-ray", "run", path, "--backend", "ray")
    head = wait_for(lambda: [line for line in machine.processes().values() if "gcs_server" in line], "Ray")[0]
    if moment == "working":
        wait_for(lambda: finished(tmp_path / "results"), "a result")
    # Slurm signals every process of a job; Kubernetes and a terminal, in effect, only the first.
    for pid, line in list(machine.processes().items())[1:]:
        if "cso-ray run" in line or how == "TERM to all":
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGINT if how == "INT" else signal.SIGTERM)
    errors = driver.communicate(timeout=120)[1]
    expected = (130, "cso-ray: Interrupted.\n") if how == "INT" else (143, "cso-ray: Terminated.\n")
    assert (driver.returncode, errors) == expected
    if moment == "working":
        assert (tmp_path / "results/summary.csv").read_text().count(",ok,") == finished(tmp_path / "results")
    assert list(machine.processes().values())[1:] == []
    assert not Path(head.split("--log_dir=")[1].split("/session_")[0]).exists()
