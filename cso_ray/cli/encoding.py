"""File names with accents, on a system whose locale knows only ASCII."""

import os
import sys


def restart_in_utf8() -> None:
    """Replace this process by one in Python's UTF-8 mode: the encoding of file names is fixed at start-up."""
    if sys.getfilesystemencoding() == "ascii":
        os.environ["PYTHONUTF8"] = "1"  # for Ray's workers
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
