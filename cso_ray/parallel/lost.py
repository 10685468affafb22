"""The failure of a call whose worker dies every time."""

from typing import Any

from cso_ray.errors import InputError

ATTEMPTS = 3
LOST = f"It ended its worker {ATTEMPTS} times, by a crash or by using up the memory."


class WorkerLost(InputError):
    def __init__(self, item: Any) -> None:
        super().__init__(LOST)
        self.item = item
