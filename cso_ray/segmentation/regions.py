"""The geometry of every object in a label image at once, from its horizontal runs of pixels."""

from functools import cached_property

import numpy as np

from cso_ray.kernels.masks import fill_runs

_HULLS = 4096  # found at a time, since each row of an object takes some 200 bytes meanwhile


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def group_starts(keys: np.ndarray) -> np.ndarray:
    """Where each stretch of equal keys begins."""
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)])


def rim(squares: np.ndarray) -> np.ndarray:
    """The outermost pixels of the last two axes, along one axis."""
    return np.concatenate([squares[..., 0, :], squares[..., -1, :], squares[..., 0], squares[..., -1]], axis=-1)


def box_overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The intersection over union of each of the boxes (top, left, bottom, right) with one."""
    both = (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(axis=1)
    return both / ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + (box[2:] - box[:2]).prod() - both)


class Regions:
    """Properties of the regions of a label image, as arrays in the order of `ids`, which is ascending."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels = np.ascontiguousarray(labels)
        flat, width = self.labels.ravel(), labels.shape[1]
        changes = np.empty(flat.size, bool)
        np.not_equal(flat[1:], flat[:-1], out=changes[1:])
        changes[::width] = True
        edges = np.flatnonzero(changes)
        filled = np.flatnonzero(flat[edges])
        self._index(labels.shape, edges[filled], np.diff(edges, append=flat.size)[filled], flat[edges[filled]])

    @classmethod
    def of_runs(cls, shape: tuple[int, ...], starts: np.ndarray, lengths: np.ndarray, ids: np.ndarray) -> "Regions":
        """From flat indices that rise within each id. The label image is made only if it is asked for."""
        regions = cls.__new__(cls)
        regions._index(shape, starts, lengths, ids)
        return regions

    def _index(self, shape: tuple[int, ...], starts: np.ndarray, lengths: np.ndarray, ids: np.ndarray) -> None:
        order = np.argsort(ids, kind="stable")
        self.shape, self.run_start, self.run_length = (shape[0], shape[1]), starts[order], lengths[order]
        self.run_row, self.run_col = np.divmod(self.run_start, shape[1])
        self.first_run = group_starts(ids[order])
        self.ids = ids[order[self.first_run]]
        self.run_owner = np.repeat(np.arange(len(self)), np.diff(self.first_run, append=len(order)))
        self.area = self.total(self.run_length)
        self.top = self.run_row[self.first_run]
        self.bottom = np.maximum.reduceat(self.run_row, self.first_run) + 1
        self.left = np.minimum.reduceat(self.run_col, self.first_run)
        self.right = np.maximum.reduceat(self.run_col + self.run_length, self.first_run)

    @property
    def size(self) -> int:
        """Of the image, in pixels."""
        return self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.to_image(self.ids)

    def total(self, per_run: np.ndarray) -> np.ndarray:
        return np.add.reduceat(per_run, self.first_run)

    @cached_property
    def pixels(self) -> np.ndarray:
        """The flat index of every object pixel, object by object."""
        return ranges(self.run_start, self.run_length)

    def reduce(self, operation: np.ufunc, per_pixel: np.ndarray) -> np.ndarray:
        """Combine values that follow `pixels` into one per object."""
        return operation.reduceat(per_pixel, np.cumsum(self.area) - self.area, dtype=float)

    def mean(self, image: np.ndarray) -> np.ndarray:
        return self.reduce(np.add, image.ravel()[self.pixels]) / self.area

    def peak(self, image: np.ndarray) -> np.ndarray:
        return self.reduce(np.maximum, image.ravel()[self.pixels])

    def to_image(self, values: np.ndarray) -> np.ndarray:
        """An image in which each object holds its value, and the rest is 0."""
        image, same_size = np.zeros(self.shape, values.dtype), f"u{values.itemsize}"  # so that few versions compile
        fill_runs(
            self.run_start, self.run_length, values[self.run_owner].view(same_size), image.ravel().view(same_size)
        )
        return image

    def mask(self) -> np.ndarray:
        return self.to_image(np.ones(len(self), bool))

    def subset(self, keep: np.ndarray) -> "Regions":
        if keep.all():
            return self
        runs = keep[self.run_owner]
        return Regions.of_runs(self.shape, self.run_start[runs], self.run_length[runs], self.ids[self.run_owner[runs]])

    @cached_property
    def row(self) -> np.ndarray:
        return self.total(self.run_row * self.run_length) / self.area

    @cached_property
    def col(self) -> np.ndarray:
        return self.total((self.run_col + (self.run_length - 1) / 2) * self.run_length) / self.area

    @cached_property
    def boxes(self) -> np.ndarray:
        """A row per region: top, left, bottom, right. The last two are exclusive."""
        return np.column_stack([self.top, self.left, self.bottom, self.right])

    @cached_property
    def extent(self) -> np.ndarray:
        """The longer side of the bounding box."""
        return np.maximum(self.bottom - self.top, self.right - self.left)

    @cached_property
    def chord(self) -> np.ndarray:
        """The mean length of a horizontal run."""
        return self.area / np.bincount(self.run_owner)

    @cached_property
    def on_border(self) -> np.ndarray:
        height, width = self.shape
        return (self.top == 0) | (self.left == 0) | (self.bottom == height) | (self.right == width)

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The major and minor axis of the ellipse with the same second moments."""
        length = self.run_length
        down = self.run_row - self.row[self.run_owner]
        across = self.run_col + (length - 1) / 2 - self.col[self.run_owner]
        vertical = self.total(length * down**2) / self.area
        horizontal = self.total(length * (across**2 + (length**2 - 1) / 12)) / self.area
        mixed = self.total(length * down * across) / self.area
        middle, spread = (vertical + horizontal) / 2, np.hypot((vertical - horizontal) / 2, mixed)
        return 4 * np.sqrt(middle + spread), 4 * np.sqrt(np.maximum(middle - spread, 0))

    @cached_property
    def hull(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and last column of the convex hull in each row of each object's box, object by object."""
        return self._hull(1)

    def _hull(self, reach: int) -> tuple[np.ndarray, np.ndarray]:
        """The hull of the points that lie `reach` half pixels above, below and beside the pixels' centres."""
        # Objects are stacked on one axis, a line apart, so that one pass serves them all.
        heights = self.bottom - self.top
        first_line = np.cumsum(heights + 1) - heights - 1
        line = (first_line - self.top)[self.run_owner] + self.run_row
        starts = group_starts(line)
        line, owner = line[starts], self.run_owner[starts]
        last = np.maximum.reduceat(self.run_col + self.run_length - 1, starts)
        every_line = ranges(first_line, heights)
        cuts = first_line[_HULLS::_HULLS]

        def side(col: np.ndarray) -> np.ndarray:
            given = (np.split(values, np.searchsorted(line, cuts)) for values in (line, col, owner))
            parts = zip(*given, np.split(every_line, np.searchsorted(every_line, cuts)), strict=True)
            return np.concatenate([_hull_side(reach, *part) for part in parts])

        return side(self.run_col[starts]), -side(-last)

    @cached_property
    def solidity(self) -> np.ndarray:
        """The share of the convex hull's pixels that belong to the object."""
        return self._share_of(self.hull) if len(self) else np.zeros(0)

    @cached_property
    def convexity(self) -> np.ndarray:
        """The same for the hull of the pixels' centres. It is 1 for any convex shape, however coarse its pixels."""
        return self._share_of(self._hull(0)) if len(self) else np.zeros(0)

    def _share_of(self, hull: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        (first, last), heights = hull, self.bottom - self.top
        return self.area / np.add.reduceat(last - first + 1, np.cumsum(heights) - heights)

    @cached_property
    def ovality(self) -> np.ndarray:
        """The area over that of the ellipse with the same moments: 1 for an ellipse, 0.95 for a rectangle."""
        major, minor = self.axes
        return self.area / (np.pi / 4 * np.sqrt((major**2 + 4 / 3) * (minor**2 + 4 / 3)))

    @cached_property
    def perimeter(self) -> np.ndarray:
        """The length of a line through the centres of the rim's pixels (Benkrid and Crookes)."""
        height, width = self.labels.shape
        flat = self.labels.ravel()
        at = self.pixels
        own = flat[at]
        run_ends = np.cumsum(self.run_length)
        on_rim = (at < width) | (at >= (height - 1) * width)
        on_rim[run_ends - 1] = on_rim[run_ends - self.run_length] = True
        for step in (-width, width):
            on_rim |= flat.take(at + step, mode="clip") != own
        at, own = at[on_rim], own[on_rim]
        rim = np.zeros(flat.size, bool)
        rim[at] = True
        row, col = np.divmod(at, width)
        sides, corners = np.zeros((2, len(at)), np.intp)
        for down, across in [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]:
            inside = (row + down >= 0) & (row + down < height) & (col + across >= 0) & (col + across < width)
            beside = np.where(inside, at + down * width + across, at)
            count = corners if down and across else sides
            count += inside & rim[beside] & (flat[beside] == own)
        lengths = np.zeros((5, 5))  # by the number of rim pixels at a pixel's sides and corners
        lengths[2:4, :3] = 1
        lengths[0, 2] = lengths[1, 3] = np.sqrt(2)
        lengths[1, 1:3] = (1 + np.sqrt(2)) / 2
        return np.add.reduceat(lengths[sides, corners], group_starts(own))


def _hull_side(reach: int, line: np.ndarray, col: np.ndarray, owner: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The first column inside the convex hull on each wanted line, given the first object pixel of each line."""
    # With a reach of 1 the hull wraps the pixels' sides, as in scikit-image. Coordinates are doubled to stay integers.
    y = (2 * line[:, None] + [-reach, 0, reach]).ravel()
    x = (2 * col[:, None] + [0, -reach, 0]).ravel()
    distinct = group_starts(y)
    y, x, owner = y[distinct], np.minimum.reduceat(x, distinct), np.repeat(owner, 3)[distinct]
    while True:
        dy, dx = np.diff(y), np.diff(x)
        dented = (dx[:-1] * dy[1:] >= dx[1:] * dy[:-1]) & (owner[:-2] == owner[2:])
        if not dented.any():
            return np.ceil(np.interp(2 * wanted, y, x) / 2 - 1e-9)
        keep = np.concatenate([[True], ~dented, [True]])
        y, x, owner = y[keep], x[keep], owner[keep]
