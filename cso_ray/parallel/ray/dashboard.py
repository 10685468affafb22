"""A cluster's job server, over HTTP."""

import io
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple
from unittest.mock import patch
from urllib.parse import quote

import requests
import urllib3
from ray.exceptions import AuthenticationError, RuntimeEnvSetupError

from cso_ray.errors import ClusterError
from cso_ray.parallel.ray.connection import CONNECT_SECONDS, wrong_token
from cso_ray.parallel.ray.internals import job_client
from cso_ray.parallel.ray.job import outbox_name

ANSWER_SECONDS = 120
OUTAGE_SECONDS = 20
POLL_SECONDS = 0.5


class JobState(NamedTuple):
    status: str  # pending, running, succeeded, failed or stopped
    exit_code: int | None
    node: str | None
    metadata: dict[str, str]

    @property
    def ended(self) -> bool:
        return self.status not in ("pending", "running")


class NoFileServer(Exception):
    """With a token, Ray 2.52 cannot serve files: its dashboard does not pass the token on to its own agent."""


def _timeouts(endpoint: str) -> tuple[int, int]:
    return CONNECT_SECONDS, CONNECT_SECONDS if endpoint == "/api/version" else ANSWER_SECONDS


class Dashboard:
    def __init__(self, address: str) -> None:
        self.address = (address if "://" in address else f"http://{address}").rstrip("/")
        if not self.address.startswith(("http://", "https://")) or "@" in self.address:
            raise ClusterError("The address should be that of the head's dashboard, such as http://HOST:8265.")
        # Ray lets these variables overrule the address that it is given.
        with self._plain_errors(), patch.dict(os.environ, RAY_API_SERVER_ADDRESS=self.address):
            self._client, self._headers = job_client(self.address, _timeouts)

    def start(
        self, job: str, command: str, *, upload: str | None = None, metadata: dict[str, str] | None = None
    ) -> None:
        """Start a shell command on the head. `upload` becomes its working folder."""
        environment = {"working_dir": upload} if upload else None
        for name in "ray.dashboard.modules.dashboard_sdk", "ray._private.runtime_env.packaging":
            logging.getLogger(name).disabled = True  # They announce each upload.
        with self._plain_errors():
            self._client.submit_job(entrypoint=command, submission_id=job, runtime_env=environment, metadata=metadata)

    def state(self, job: str) -> JobState:
        with self._plain_errors(job):
            info = self._client.get_job_info(quote(job, safe=""))
        return JobState(info.status.value.lower(), info.driver_exit_code, info.driver_node_id, info.metadata or {})

    def lines(self, job: str) -> list[str]:
        """The whole lines that the job has printed, without Ray's own."""
        with self._plain_errors(job):
            lines = self._client.get_job_logs(quote(job, safe="")).split("\n")[:-1]
        ours = next((at + 1 for at, line in enumerate(lines) if line.startswith("Running entrypoint for job")), None)
        return lines[ours:] if ours else []

    def stop(self, job: str) -> None:
        with self._plain_errors(job):
            self._client.stop_job(quote(job, safe=""))

    def follow(self, job: str, wait: float, show: Callable[[str], None] = lambda line: None) -> JobState:
        """Wait for the job's end, showing what it prints. `wait` limits the time until it starts."""
        begun = heard = time.monotonic()
        shown = 0
        while True:
            try:
                state = self.state(job)
                lines = self.lines(job) if state.status != "pending" else []
                heard = time.monotonic()
            except ClusterError:
                if time.monotonic() - heard > OUTAGE_SECONDS:
                    raise
            else:
                for line in lines[shown:]:
                    show(line)
                shown = max(shown, len(lines))
                if state.ended:
                    return state
                if state.status == "pending" and heard - begun > max(wait, OUTAGE_SECONDS):
                    self.stop(job)
                    raise ClusterError(f"The cluster did not start the job in {heard - begun:.0f} s.")
            time.sleep(POLL_SECONDS)

    @contextmanager
    def download(self, job: str, state: JobState) -> Iterator[IO[bytes] | None]:
        """The job's outbox as it is now, or None if it has none."""
        query = {"node_id": state.node, "filename": outbox_name(job), "lines": -1, "timeout": 24 * 3600}
        with self._plain_errors(job):
            # Ray's own client would hold all of it in memory.
            url, timeout = f"{self.address}/api/v0/logs/file", (CONNECT_SECONDS, ANSWER_SECONDS)
            response = requests.get(url, query, headers=self._headers, timeout=timeout, stream=True)
            if not response.ok and "StatusCode.UNAUTHENTICATED" in response.text:
                raise NoFileServer
            if not response.ok and state.node and "not found" not in response.text:
                raise RuntimeError(response.text)
        with response:
            response.raw.auto_close = False
            response.raw.decode_content = True  # a proxy may compress it
            try:
                yield io.BufferedReader(response.raw) if response.ok else None
            except urllib3.exceptions.HTTPError:
                raise ClusterError(f"The download from {self.address} broke off; fetch {job} again.") from None

    @contextmanager
    def _plain_errors(self, job: str | None = None) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise wrong_token(self.address) from None
        except (OSError, ValueError, KeyError):
            raise ClusterError(
                f"No Ray job server answers at {self.address}; it is the head's dashboard, usually on port 8265."
            ) from None
        except (RuntimeError, RuntimeEnvSetupError) as error:
            if job and "status code 404" in str(error):
                raise ClusterError(f"The cluster at {self.address} has no job {job}.") from None
            last_line = str(error).strip(". \n").splitlines()[-1]
            raise ClusterError(f"The job server at {self.address} refused: {last_line[:200]}.") from None
