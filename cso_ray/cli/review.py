"""The command that opens a result in a browser."""

import os
import sys
from typing import Annotated

from cyclopts import Parameter, validators

from cso_ray.cli.display import progress, say


def review(
    result: Annotated[str, Parameter(help="The folder that objects or images wrote.")],
    /,
    *inputs: Annotated[str, Parameter(name="INPUT", help="Where its inputs are now, if they have moved.")],
    port: Annotated[
        int,
        Parameter(help="By default, any free one.", show_default=False, validator=validators.Number(gte=0, lt=65536)),
    ] = 0,
    browser: Annotated[bool, Parameter(help="Open the address in a browser.")] = True,
) -> int:
    # Imported here, so that help needs no numpy.
    import asyncio
    import signal
    import tempfile
    from contextlib import suppress

    from cso_ray.review.server import serving
    from cso_ray.review.session import Session

    session = Session(os.path.expanduser(result), inputs)  # noqa: PTH111

    async def serve(private_folder: str) -> None:
        async with serving(session, port) as address:
            say(f"Open {address}")
            say("Each label is saved as you make it. Ctrl-C ends the app.")
            if browser and _has_display():
                await asyncio.to_thread(_open_in_browser, address, private_folder)
            try:
                await asyncio.Event().wait()
            finally:
                say("Your labels are saved. Finishing the work that is under way.")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as private_folder:
        asyncio.run(serve(private_folder))
    if not session.is_saved:
        with progress() as show:
            show("Writing the result", None)
            session.refit()
            notes = session.save()
        for note in notes:
            say(note)
    say(f"To repeat the result:\n{session.command()}")
    return 0


def _has_display() -> bool:
    """Without one, as over SSH, Python would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _open_in_browser(address: str, private_folder: str) -> None:
    """Through a file that leads on to the address, since other users can read a browser's command line."""
    import webbrowser
    from pathlib import Path

    page = Path(private_folder, "review.html")
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}"><title>cso-ray</title>')
    webbrowser.open(page.as_uri())
