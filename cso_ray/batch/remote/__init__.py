"""Running a batch as a Ray job, with no disk shared between the submitter and the cluster."""
