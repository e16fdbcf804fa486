"""Curved label spaces: which classes are alike, where that knowledge comes from, and the losses that use it."""

from raoloss.labelspace.autoencoder import autoencode
from raoloss.labelspace.curriculum import CurriculumSampler
from raoloss.labelspace.examples import ExampleCurvedLoss
from raoloss.labelspace.hierarchy import Hierarchy, Severity, mistake_severity
from raoloss.labelspace.latent import LatentSpace
from raoloss.labelspace.modules import CurvedCrossEntropyLoss, CurvedFisherRaoLoss, CurvedQuadraticLoss
from raoloss.labelspace.space import LabelSpace
from raoloss.labelspace.tracker import ConfusionTracker

__all__ = [
    "ConfusionTracker",
    "CurriculumSampler",
    "CurvedCrossEntropyLoss",
    "CurvedFisherRaoLoss",
    "CurvedQuadraticLoss",
    "ExampleCurvedLoss",
    "Hierarchy",
    "LabelSpace",
    "LatentSpace",
    "Severity",
    "autoencode",
    "mistake_severity",
]
