"""From a model's predictions to the files of a run."""
