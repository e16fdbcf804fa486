"""A fair comparison of losses: each gets its own learning rate, and the test rows choose nothing."""

from raoloss.compare.design import Noise, Plan, Run, Score, Task, grid
from raoloss.compare.engine import train_runs
from raoloss.compare.summary import chosen_curves, summarise

__all__ = ["Noise", "Plan", "Run", "Score", "Task", "chosen_curves", "grid", "summarise", "train_runs"]
