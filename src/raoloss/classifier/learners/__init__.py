"""The models that may join the pool. Each is a `Learner`."""
