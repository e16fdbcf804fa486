"""From a job's files to what a model takes."""
