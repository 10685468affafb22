"""Run the commands of docs/tutorial.md, and save its pictures. `cso-ray` and `python` must be on the PATH."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

DOCS = Path(__file__).parent.parent / "docs"
PICTURES = {"coins.jpg": "coins.png"} | {
    f"coins.{step}.jpg": f"results/{step}/coins.annotated.png" for step in ("found", "sizes", "named")
}
LARGEST = (576, 576)

if __name__ == "__main__":
    commands = re.findall(r"^```sh\n(.*?)^```", (DOCS / "tutorial.md").read_text("utf-8"), re.M | re.S)
    with TemporaryDirectory() as folder:
        subprocess.run(["sh", "-ec", "".join(commands)], cwd=folder, check=True)
        for name, source in PICTURES.items():
            with Image.open(Path(folder, source)) as picture:
                small = picture.convert("RGB")
            small.thumbnail(LARGEST, Image.Resampling.LANCZOS)
            small.save(DOCS / "images" / name, quality=75, subsampling=0, optimize=True)  # thin outlines keep their hue
