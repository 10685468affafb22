"""Ray's own autoscaler, whose provider for tests starts each new node on this machine."""

import json
import sys

import pytest
from namespaces import GCS_PORT, wait_for

HEAD = "127.0.0.2"
ADDRESS = f"{HEAD}:{GCS_PORT}"
HEAD_ID = "f" * 51 + "00000"  # what the provider takes for its head
NO_COMMANDS = ["initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"]
CONFIG = {
    "cluster_name": "test",
    "max_workers": 4,
    "idle_timeout_minutes": 0.05,
    "upscaling_speed": 10,
    "provider": {
        "type": "external",  # Under its own name it needs a file of defaults, which Ray's wheels leave out.
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "head_node_id": HEAD_ID,
        "gcs_address": ADDRESS,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {"resources": {"CPU": 1, "object_store_memory": 100 << 20}, "node_config": {}, "max_workers": 4},
    },
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
} | {f"{step}_commands": [] for step in NO_COMMANDS}
SETTINGS = {
    "RAY_FAKE_CLUSTER": "1",
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    "RAY_enable_autoscaler_v2": "1",
    "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
}
# Ray would otherwise print the cluster's log lines among the program's own, at any moment.
EVER_STARTED = f"import ray; ray.init({ADDRESS!r}, log_to_driver=False); print('started', len(ray.nodes()) - 1)"


@pytest.fixture(scope="module")
def cluster(machine):
    (config := machine.home / "autoscaling.yaml").write_text(json.dumps(CONFIG))
    machine.start_ray(HEAD, 0, machine.home / "a", env=SETTINGS, options=[f"--autoscaling-config={config}"])
    return machine


def worker_nodes(cluster):
    return sum(line.split()[0].endswith("/raylet") for line in cluster.processes().values()) - 1


def test_a_batch_gets_nodes_up_to_its_workers_and_gives_them_back(cluster, batch, sheets):
    sheets(20)
    assert worker_nodes(cluster) == 0
    path = batch({"name": "each", "each": True, "seed": [0, 1, 2]})
    cluster.run("cso-ray", "run", path, "--address", ADDRESS, "--workers", "2", check=True)
    assert "started 2" in cluster.run(sys.executable, "-c", EVER_STARTED, check=True).stdout.splitlines()
    wait_for(lambda: worker_nodes(cluster) == 0, "the idle nodes to be removed")
