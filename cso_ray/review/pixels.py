"""The inputs' pixels for the browser: whole pictures and thumbnails."""

from collections import OrderedDict
from threading import Lock

import numpy as np

from cso_ray.io.encode import png_bytes
from cso_ray.io.pictures import first_page
from cso_ray.report.embed import data_uri, jpeg_bytes, reduced_jpeg
from cso_ray.report.thumbnails import object_thumbnail, squared
from cso_ray.report.viewer_data import boxes_of
from cso_ray.review.places import Places
from cso_ray.tasks.outcome import Scene, with_pictures

THUMBNAIL = 128
_MOST_LOSSLESS_PIXELS = 4_000_000
_MOST_PIXELS = 200_000_000  # browsers decode no more
_MOST_DECODED_BYTES = 400_000_000
_MOST_THUMBNAILS = 10_000


class Pixels:
    """Keeps the pictures and thumbnails that were used last."""

    def __init__(self) -> None:
        self._decoded: OrderedDict[str, np.ndarray] = OrderedDict()
        self._thumbnails: dict[object, str] = {}
        self._lock = Lock()

    def display(self, scene: Scene) -> np.ndarray:
        with self._lock:
            display = self._decoded.pop(scene.name, None)
        if display is None:
            display = first_page(next(with_pictures([scene]))[1]).display()
        with self._lock:
            self._decoded[scene.name] = display
            while len(self._decoded) > 1 and sum(own.nbytes for own in self._decoded.values()) > _MOST_DECODED_BYTES:
                self._decoded.popitem(last=False)
        return display

    def encoded(self, scene: Scene) -> tuple[bytes, str]:
        """The picture at full resolution, and its media type."""
        display = self.display(scene)
        if display.shape[0] * display.shape[1] <= _MOST_LOSSLESS_PIXELS:
            return png_bytes(display), "image/png"
        return reduced_jpeg(display, _MOST_PIXELS), "image/jpeg"

    def thumbnails(self, places: Places, rows: np.ndarray) -> list[str]:
        """Data URIs. Each picture is decoded at most once."""
        outcome, homes = places.outcome, places.pictures_of(rows)
        boxes = boxes_of(outcome, rows) if places.has_objects else np.empty((len(rows), 0))
        keys = [(places.pictures[home].name, *box) for home, box in zip(homes, boxes.tolist(), strict=True)]
        uris = [self._thumbnails.get(key, "") for key in keys]
        missing = np.flatnonzero([not uri for uri in uris])
        if len(self._thumbnails) > _MOST_THUMBNAILS:
            self._thumbnails = {}
        for home in np.unique(homes[missing]).tolist():
            display = self.display(places.pictures[home])
            labels = places.outlines(home).to_image() if places.has_objects else None
            for at in missing[homes[missing] == home]:
                if labels is None:
                    pixels = squared(display, THUMBNAIL)
                else:
                    pixels = object_thumbnail(
                        display, labels, outcome.columns["object"][rows[at]], boxes[at], THUMBNAIL
                    )
                uris[at] = self._thumbnails[keys[at]] = data_uri(jpeg_bytes(pixels), "jpeg")
        return uris
