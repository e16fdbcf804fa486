from . import functional, geometry, noise
from .audit import LabelAudit, audit_labels
from .classifier import RobustClassifier, load
from .compare.tables import compare_losses
from .correction.loss import SelfCorrectingLoss
from .correction.rows import with_rows
from .errors import InputError
from .insight import error_slices, find_issues
from .labels.annotations import Annotations
from .labelspace import (
    ConfusionTracker,
    CurriculumSampler,
    CurvedCrossEntropyLoss,
    CurvedFisherRaoLoss,
    CurvedQuadraticLoss,
    ExampleCurvedLoss,
    Hierarchy,
    LabelSpace,
    LatentSpace,
    autoencode,
    mistake_severity,
)
from .losses.binary import BinaryLoss
from .losses.bounds import (
    NoiseBounds,
    calibrated_probabilities,
    label_sum,
    label_sum_range,
    loss_curve,
    noise_bounds,
)
from .losses.forward import ForwardCorrectedLoss
from .losses.gaussian import GaussianFisherRaoLoss
from .losses.kernel import Kernel, Profile
from .losses.modules import (
    BrierLoss,
    CrossEntropyLoss,
    FisherRaoLoss,
    HellingerLoss,
    Loss,
    MAELoss,
    QCrossEntropyLoss,
)
from .losses.registry import get_loss, loss_names, register_loss
from .losses.rivals import (
    GeneralizedCrossEntropyLoss,
    JensenShannonLoss,
    NCEAGCELoss,
    NCERCELoss,
    SymmetricCrossEntropyLoss,
)
from .regression.estimator import RobustRegressor
from .review import Review

__all__ = [
    "Annotations",
    "BinaryLoss",
    "BrierLoss",
    "ConfusionTracker",
    "CrossEntropyLoss",
    "CurriculumSampler",
    "CurvedCrossEntropyLoss",
    "CurvedFisherRaoLoss",
    "CurvedQuadraticLoss",
    "ExampleCurvedLoss",
    "FisherRaoLoss",
    "ForwardCorrectedLoss",
    "GaussianFisherRaoLoss",
    "GeneralizedCrossEntropyLoss",
    "HellingerLoss",
    "Hierarchy",
    "InputError",
    "JensenShannonLoss",
    "Kernel",
    "LabelAudit",
    "LabelSpace",
    "LatentSpace",
    "Loss",
    "MAELoss",
    "NCEAGCELoss",
    "NCERCELoss",
    "NoiseBounds",
    "Profile",
    "QCrossEntropyLoss",
    "Review",
    "RobustClassifier",
    "RobustRegressor",
    "SelfCorrectingLoss",
    "SymmetricCrossEntropyLoss",
    "audit_labels",
    "autoencode",
    "calibrated_probabilities",
    "compare_losses",
    "error_slices",
    "find_issues",
    "functional",
    "geometry",
    "get_loss",
    "label_sum",
    "label_sum_range",
    "load",
    "loss_curve",
    "loss_names",
    "mistake_severity",
    "noise",
    "noise_bounds",
    "register_loss",
    "with_rows",
]
