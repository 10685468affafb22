"""Where work runs: pools of threads or of Ray actors, and the runtime of a job."""
