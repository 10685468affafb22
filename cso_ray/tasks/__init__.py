"""From inputs to an outcome. `job.py` is the way in, and each task's `run` reads as its stages."""
