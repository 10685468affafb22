"""Starting a private Ray, or joining a cluster."""

import logging
import os
import secrets
import signal
import site
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants, services
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]
from ray.exceptions import AuthenticationError

from cso_ray.errors import ClusterError

CONNECT_SECONDS = 8
# Ray adds about 70 characters to make socket paths, which may have 103 at most.
_LONGEST_TEMP_FOLDER = 20
# A head speaks gRPC, and so answers the opening of HTTP/2 with a frame of this type.
_HTTP2_GREETING, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"
_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}


def wrong_token(address: str) -> ClusterError:
    return ClusterError(
        f"The Ray cluster at {address} did not accept this machine's token: "
        "set RAY_AUTH_MODE=token, and put the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token."
    )


@contextmanager
def embedded(cpus: int) -> Iterator[dict[str, str]]:
    """A Ray on loopback, behind a token, that asks nothing of the outside. Yields what workers must set back."""
    too_long = os.name == "posix" and len(tempfile.gettempdir()) > _LONGEST_TEMP_FOLDER
    with _quiet_and_restored(), ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="cso", dir="/tmp" if too_long else None, ignore_cleanup_errors=True)
        )
        # Unless it finds this file in its home, Ray asks the cloud providers' metadata addresses where it runs.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        home = "USERPROFILE" if os.name == "nt" else "HOME"
        private = {
            home: folder,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        stack.callback(_reread_token)
        stack.callback(_stop, folder)
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        with _uninterrupted(), patch.dict(os.environ, private):
            os.environ.pop("RAY_ADDRESS", None)  # Ray's own processes would inherit it.
            _reread_token()
            _init("local", num_cpus=cpus, num_gpus=0, resources={"TPU": 0}, include_dashboard=False, _temp_dir=folder)
        yield {home: os.path.expanduser("~")}  # noqa: PTH111 (Path.home raises where there is no home)


@contextmanager
def joined(address: str) -> Iterator[None]:
    """A connection to a running cluster."""
    _check_reachable(address)
    with _quiet_and_restored():
        try:
            _join(address)
            yield
        finally:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Fail at once where Ray would keep trying for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(f"//{address}")
        if parts.path or parts.port is None:
            raise ValueError(address)
        with socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS) as connection:
            if not os.environ.get("RAY_USE_TLS"):
                connection.sendall(_HTTP2_GREETING)
                if connection.recv(4)[3:] != _HTTP2_SETTINGS:
                    raise ConnectionError("something else listens there; the head's port is usually 6379")
    except ValueError:
        raise ClusterError(
            f"The address {address!r} should be the head's HOST:PORT, usually port 6379; a URL is for submit."
        ) from None
    except OSError as error:
        raise ClusterError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None


def _join(address: str) -> None:
    # Ray would look for a node on this machine for a whole minute.
    find_node = partial(services.get_node_to_connect_for_driver, timeout_seconds=CONNECT_SECONDS)
    try:
        with (
            patch.object(services, "get_node_to_connect_for_driver", find_node),
            patch.object(ray_constants, "NUM_REDIS_GET_RETRIES", 1),
        ):
            _init(address)
    except AuthenticationError:
        raise wrong_token(address) from None
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = str(error.__cause__ or error)
        if "Version mismatch" in cause:
            raise ClusterError(" ".join(cause.split())) from None
        if "No node info found" in cause:
            raise ClusterError(
                f"This machine is not a node of the cluster at {address}: "
                f"use submit, or join first with `ray start --address {address} --num-cpus 0`."
            ) from None
        raise ClusterError(f"What answers at {address} is not the head of a Ray cluster.") from None


@contextmanager
def _quiet_and_restored() -> Iterator[None]:
    """Keep Ray's reports of lost workers, which the pool deals with, off the terminal, and undo its global hooks."""
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        with patch.object(ray._private.worker, "print_to_stdstream", lambda *_, **__: None):
            yield
    finally:
        if on_terminate is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)


def _init(address: str, **options: Any) -> None:
    # Under `uv run`, Ray would upload the working folder and build a second environment.
    with patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
        ray.init(address, **_QUIET, **options)
    if threading.current_thread() is threading.main_thread():
        # Ray's core would answer a request to stop with a native stack trace.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))


def _reread_token() -> None:
    """Ray reads its token from the environment once per process, unless told otherwise."""
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def _stop(folder: str) -> None:
    """End the private Ray. Its agents and workers would otherwise outlive it by seconds."""
    import psutil  # Ray brings its own copy.

    with _uninterrupted():
        ours = []
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if any(folder in word for word in child.cmdline()):
                    ours += [child, *child.children(recursive=True)]
        ray.shutdown()
        for process in ours:
            with suppress(psutil.Error):
                process.kill()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C: a Ray that is half started or half stopped cannot be cleaned up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []
    before = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if pressed:
            signal.raise_signal(signal.SIGINT)
