"""Draw configs/samples/letters.png, the paper's A B C D B C D A C D A B, and its truth file."""

import csv
from pathlib import Path

from PIL import Image

from cso_ray.comparison.lettering import draw_sheet

SAMPLES = Path(__file__).parent.parent / "configs" / "samples"

if __name__ == "__main__":
    sheet = draw_sheet()
    Image.fromarray(sheet.pixels).save(SAMPLES / "letters.png", optimize=True)
    with (SAMPLES / "letters.truth.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([sheet.truth, *zip(*sheet.truth.values(), strict=True)])
