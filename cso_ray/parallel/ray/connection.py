"""Starting a private Ray, or joining a cluster."""

import logging
import os
import secrets
import signal
import site
import socket
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray.exceptions import AuthenticationError

from cso_ray.errors import ClusterError
from cso_ray.parallel.ray import internals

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
        Path(folder, internals.CLUSTER_CONFIG_FILE).write_text("{}")
        home = "USERPROFILE" if os.name == "nt" else "HOME"
        private = {
            home: folder,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",  # Otherwise any other busy program all but stops the workers.
        }
        stack.callback(internals.reread_token)
        stack.callback(_stop, folder)
        stack.enter_context(internals.on_loopback())
        with _uninterrupted(), patch.dict(os.environ, private):
            os.environ.pop("RAY_ADDRESS", None)  # Ray's own processes would inherit it.
            internals.reread_token()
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
    import psutil  # Ray brings its own copy.

    no_node = ClusterError(
        f"This machine is not a node of the cluster at {address}: "
        f"use submit, or join first with `ray start --address {address} --num-cpus 0`."
    )
    # Ray would look for a node on this machine for a whole minute.
    if not any(process.info["name"] in ("raylet", "raylet.exe") for process in psutil.process_iter(["name"])):
        raise no_node
    try:
        _init(address)
    except AuthenticationError:
        raise wrong_token(address) from None
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = str(error.__cause__ or error)
        if "Version mismatch" in cause:
            raise ClusterError(" ".join(cause.split())) from None
        if "No node info found" in cause:
            raise no_node from None
        # Ray 2.52 raises no error of its own for a wrong token.
        raise ClusterError(f"What answers at {address} is not a Ray head that takes this machine's token.") from None


@contextmanager
def _quiet_and_restored() -> Iterator[None]:
    """Keep Ray off the terminal. SIGTERM, unless the program handles it, unwinds the stack so that Ray is stopped."""
    with internals.without_reports(), ExitStack() as stack:
        if _on_main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        yield


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _init(address: str, **options: Any) -> None:
    with internals.plain_init(), warnings.catch_warnings(action="ignore", category=FutureWarning):
        ray.init(address, **_QUIET, **options)
    if _on_main_thread() and (on_terminate := signal.getsignal(signal.SIGTERM)) is not None:
        # Ray's core would answer a request to stop with a native stack trace.
        signal.signal(signal.SIGTERM, on_terminate)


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
    """Hold back Ctrl-C and SIGTERM: a Ray that is half started or half stopped cannot be cleaned up."""
    held: list[int] = []
    with ExitStack() as stack:
        stack.callback(lambda: signal.raise_signal(held[0]) if held else None)
        for number in (signal.SIGINT, signal.SIGTERM) if _on_main_thread() else ():
            stack.callback(signal.signal, number, signal.signal(number, lambda number, _: held.append(number)))
        yield
