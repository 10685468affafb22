"""The `cso-ray` command: its subcommands, and how it ends."""

import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from threading import Event

from cyclopts import App, CycloptsError, Group

from cso_ray.cli.display import complain
from cso_ray.errors import InputError

BAD_INPUT, OUR_FAULT, INTERRUPTED, TERMINATED = 2, 70, 130, 143

# Commands are named, not imported, so that help is instant and a job loads only what it needs.
COMMANDS = {
    "Cluster": {
        "single:objects": "Find the objects in pictures and sort them into classes.",
        "single:pixels": "Cluster the pixels of pictures by colour or channel values.",
        "single:images": "Cluster whole pictures.",
        "single:table": "Cluster the rows of CSV, TSV, Excel, Parquet or .npy files.",
        "single:apply": "Give new inputs the classes of a saved model.",
        "review:review": "Open a result in a browser, to correct it and teach it.",
    },
    "Batches": {
        "batch:run": "Run a YAML batch here, or on a Ray cluster.",
        "batch:submit": "Run a YAML batch as a Ray job and bring the results back.",
        "batch:status": "Show how a submitted batch is doing.",
        "batch:fetch": "Bring back the results of a submitted batch.",
        "batch:stop": "Stop a submitted batch.",
    },
    "Networks": {"download:download": "Fetch the networks' weights now, for a machine that will be offline."},
    "The paper": {"compare:compare": "Run the paper's experiments: the cat swarm beside its rivals."},
}


# Ray turns any exception of a signal's handler into a plain KeyboardInterrupt, so its type cannot tell.
_terminated = Event()


def end_cleanly_on_sigterm() -> None:
    """Slurm and Kubernetes send SIGTERM. Whatever cleans up after Ctrl-C then does so too."""

    def terminate(*_: object) -> None:
        if not _terminated.is_set():  # A scheduler may send another while the clean-up runs.
            _terminated.set()
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, terminate)


def _version() -> str:
    from importlib.metadata import version

    return version("cso-ray")


def _app() -> App:
    app = App(
        name="cso-ray",
        help="Sort objects, pixels, pictures or rows into classes, with Cat Swarm Optimization on Ray islands.",
        help_epilogue="Try: cso-ray objects configs/samples/letters.png -k 4",
        help_format="plaintext",
        version=_version,
    )
    for title, commands in COMMANDS.items():
        group = Group.create_ordered(title)
        for place, (target, summary) in enumerate(commands.items()):
            app.command(f"cso_ray.cli.{target}", help=summary, group=group, sort_key=place)
    app["--help"].group = app["--version"].group = Group.create_ordered("About")
    return app


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    try:
        command, bound, _ = _app().parse_args(arguments, print_error=False, exit_on_error=False, verbose=False)
        return command(*bound.args, **bound.kwargs) or 0
    except (CycloptsError, InputError) as error:
        complain(str(error))
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except MemoryError:
        complain("This machine has too little memory for this input.")
    except KeyboardInterrupt:
        complain("Terminated." if _terminated.is_set() else "Interrupted.")
        return TERMINATED if _terminated.is_set() else INTERRUPTED
    return BAD_INPUT


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # File names may have accents, and their encoding is fixed at start-up, so restart in Python's UTF-8 mode.
        os.environ["PYTHONUTF8"] = "1"  # for Ray's workers
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Imports make many objects and no garbage, so collecting as usual, and at exit, only takes time.
    gc.set_threshold(200_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # spares a scan of every installed package
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # jobs use one anyway, and idle ones spin at the start
    end_cleanly_on_sigterm()
    try:
        status = run()
    except Exception:  # Python's own status for this, 1, would claim that the rest of the work is done
        traceback.print_exc()
        status = OUR_FAULT
    gc.freeze()
    sys.exit(status)
