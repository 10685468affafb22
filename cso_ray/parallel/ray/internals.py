"""All that is used of Ray beyond its public interface. tests/parallel/test_internals.py tells when any of it moves.

Ray's own processes are set up by environment variables. This process reads those only once, when it imports Ray, and
the program may go on to use Ray for itself. So here the values are replaced, and put back afterwards.
"""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray._private import ray_constants, utils, worker
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

# Unless it finds this file in its home, Ray asks the cloud providers' metadata addresses where it runs.
CLUSTER_CONFIG_FILE = "ray_bootstrap_config.yaml"


def on_loopback() -> AbstractContextManager[Any]:
    """Ray would swap 127.0.0.1 for this machine's address on the network, and listen there."""
    return patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


@contextmanager
def plain_init() -> Iterator[None]:
    """`ray.init` would take over SIGTERM and, under `uv run`, upload the working folder."""
    with (
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        patch.object(utils, "set_sigterm_handler", lambda handler: None),
    ):
        yield


def without_reports() -> AbstractContextManager[Any]:
    """Keep Ray's reports of lost workers, which the pool deals with, off the terminal."""
    return patch.object(worker, "print_to_stdstream", lambda *_, **__: None)


def reread_token() -> None:
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def is_worker() -> bool:
    """Whether this process runs tasks or an actor."""
    return worker.global_worker.mode == worker.WORKER_MODE


def session_folder() -> Path:
    return Path(worker.global_worker.node.get_session_dir_path())


def submission_id() -> str:
    """Of the Ray job that this process is."""
    return json.loads(os.environ["RAY_JOB_CONFIG_JSON_ENV_VAR"])["metadata"]["job_submission_id"]


def job_client(address: str, timeouts: Any) -> tuple[Any, dict[str, str]]:
    """Ray's client of a job server, and the headers that carry its token. Left as it is, it would wait for ever."""
    from ray.job_submission import JobSubmissionClient

    class Client(JobSubmissionClient):
        def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
            return super()._do_request(method, endpoint, timeout=timeouts(endpoint), **options)

    client = Client(address)
    return client, client._headers
