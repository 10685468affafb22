"""Names of classes as names of folders."""

import re
import unicodedata

_LONGEST_FOLDER = 100  # bytes
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[. ]|[. ]$')  # on some system, or hiding the folder
_DEVICE = re.compile(r"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))")  # of Windows


def class_folders(names: list[str]) -> list[str]:
    """A folder for each class from 0: its name, made safe on every system, or else its number."""
    folders = [name and _safe(name) for name in ["", *names]]
    taken = {str(number) for number, folder in enumerate(folders) if not folder}
    for number, folder in enumerate(folders):
        while folder.casefold() in taken:  # A and a are one folder on macOS and Windows
            folder += f"_{number}"
        folders[number] = folder or str(number)
        taken.add(folders[number].casefold())
    return folders


def _safe(name: str) -> str:
    short = unicodedata.normalize("NFC", name).encode(errors="replace")[:_LONGEST_FOLDER].decode(errors="ignore")
    return _DEVICE.sub("_", _FORBIDDEN.sub("_", short))
