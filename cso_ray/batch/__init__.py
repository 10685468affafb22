"""YAML batches: checked as a whole, run on one pool, and resumed where they stopped."""

from cso_ray.batch.run import run_batch
from cso_ray.batch.summary import BatchResult

__all__ = ["BatchResult", "run_batch"]
