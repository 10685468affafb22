"""What cso_ray/parallel/ray/internals.py relies on. If one of these fails, Ray has moved it: mend that module."""

import inspect
from importlib import import_module

import pytest

from cso_ray.parallel.ray import internals

# A module of Ray's, and the text by which it uses what we replace or read.
USES = [
    ("ray._private.services", "not ray_constants.ENABLE_RAY_CLUSTER"),
    ("ray._private.worker", "ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV"),
    ("ray._private.worker", "ray._private.utils.set_sigterm_handler(sigterm_handler)"),
    ("ray._private.worker", " print_to_stdstream("),
    ("ray._private.node", "def get_session_dir_path("),
    ("ray.dashboard.modules.usage_stats.usage_stats_head", f"~/{internals.CLUSTER_CONFIG_FILE}"),
    ("ray.dashboard.modules.job.job_supervisor", "RAY_JOB_CONFIG_JSON_ENV_VAR"),
    ("ray.dashboard.modules.dashboard_sdk", "def _do_request("),
    ("ray.dashboard.modules.dashboard_sdk", "self._headers = "),
]


@pytest.mark.parametrize(("module", "text"), USES)
def test_ray_still_uses_it(module, text):
    is_there = text in inspect.getsource(import_module(module))
    assert is_there, f"{module} no longer has {text!r}; see cso_ray/parallel/ray/internals.py"


def test_each_can_be_called_without_a_running_ray():
    with internals.on_loopback(), internals.plain_init(), internals.without_reports():
        internals.reread_token()
        assert import_module("ray").util.get_node_ip_address() in ("127.0.0.1", "::1")
        assert not internals.is_worker()
