"""Small Ray clusters in Linux namespaces with no route out, for the tests and the cluster check."""

import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

BIN = Path(sys.executable).parent
GCS_PORT, DASHBOARD_PORT = 6379, 8265


class Machine:
    """A network, mounts and process ids of its own. Closing it ends every process in it, as a power cut would."""

    def __init__(self, home: Path, token: str | None = None):
        home.mkdir(parents=True, exist_ok=True)
        # With this file in its home, Ray does not ask which cloud it runs on.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        self.home = home
        self.token = token or secrets.token_hex(16)
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(("RAY_", "AWS_")) and not name.upper().endswith("_PROXY")
        } | {
            "HOME": str(home),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": self.token,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
            "RAY_worker_niceness": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        root = os.geteuid() == 0
        self._as_user = [] if root else ["--user", "--preserve-credentials"]
        unshare = ["unshare", *([] if root else ["--map-root-user"]), "--net", "--pid", "--fork", "--mount-proc"]
        # Its first process waits on a pipe, so the machine also ends if this program is killed.
        self._holder = subprocess.Popen(
            [*unshare, "--kill-child", "bash", "-c", "ip link set lo up && echo ready && read"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if (said := self._holder.stdout.readline().strip()) != "ready":
            self.close()
            raise OSError(f"no namespace could be made: {said}")
        self.pid = next(pid for pid in self.processes())

    def start(self, *command, cwd=None, env=None, **options) -> subprocess.Popen:
        enter = ["nsenter", f"--target={self.pid}", *self._as_user, "--net", "--pid", "--mount"]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
        words = [*enter, "env", f"--chdir={cwd or self.home}", *map(str, command)]
        return subprocess.Popen(words, env=self.environment | (env or {}), text=True, **options)

    def run(self, *command, timeout=600, check=False, **options) -> subprocess.CompletedProcess:
        process = self.start(*command, **options)
        out, err = process.communicate(timeout=timeout)
        if check and process.returncode:
            raise RuntimeError(f"{command} ended with {process.returncode}:\n{out}\n{err}")
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def processes(self) -> dict[int, str]:
        """The command line of each live process in the machine, by its id outside, the oldest first."""
        found = {}
        ours = Path(f"/proc/{self._holder.pid}/ns/pid_for_children").readlink()
        for folder in sorted(Path("/proc").glob("[0-9]*"), key=lambda folder: int(folder.name)):
            with suppress(OSError):
                if (folder / "ns/pid").readlink() == ours and (words := (folder / "cmdline").read_text()):
                    found[int(folder.name)] = words.replace("\0", " ").strip()
        return found

    def start_ray(
        self, ip: str, cpus: int, temp: Path, head: str | None = None, env=None, options=()
    ) -> subprocess.Popen:
        """A head at this IP address or, given the head's, a further node. It returns once the node is up."""
        role = [f"--address={head}:{GCS_PORT}"] if head else ["--head", f"--dashboard-host={ip}"]
        sizes = [f"--num-cpus={cpus}", "--num-gpus=0", '--resources={"TPU": 0}', f"--object-store-memory={300 << 20}"]
        log = self.home / f"ray-{temp.name}.log"
        with log.open("w") as file:
            command = [
                "ray",
                "start",
                "--block",
                f"--node-ip-address={ip}",
                f"--temp-dir={temp}",
                *role,
                *sizes,
                *options,
            ]
            quiet = {"PYTHONUNBUFFERED": "1"} | (env or {})
            node = self.start(*command, env=quiet, stdout=file, stderr=subprocess.STDOUT)
        wait_for(lambda: node.poll() is not None or "Ray runtime started" in log.read_text(), "Ray to start")
        if node.poll() is not None:
            raise RuntimeError(log.read_text())
        return node

    def close(self) -> None:
        self._holder.kill()
        self._holder.communicate()


def wait_for(condition, what: str, seconds: float = 180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.1)
    return value
