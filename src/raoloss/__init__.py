"""Train classifiers when some labels are wrong, and find the labels to fix.

Names load on first use, so that a loss imports torch alone and `raoloss --help` nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from raoloss import functional, geometry, noise
    from raoloss.audit import LabelAudit, audit_labels
    from raoloss.classifier import RobustClassifier, load
    from raoloss.compare.tables import compare_losses
    from raoloss.correction.loss import SelfCorrectingLoss
    from raoloss.correction.rows import with_rows
    from raoloss.errors import InputError
    from raoloss.labelspace import (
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
    from raoloss.losses.binary import BinaryLoss
    from raoloss.losses.bounds import (
        NoiseBounds,
        calibrated_probabilities,
        label_sum,
        label_sum_range,
        loss_curve,
        noise_bounds,
    )
    from raoloss.losses.forward_corrected import ForwardCorrectedLoss
    from raoloss.losses.gaussian import GaussianFisherRaoLoss
    from raoloss.losses.generalized_cross_entropy import GeneralizedCrossEntropyLoss
    from raoloss.losses.jensen_shannon import JensenShannonLoss
    from raoloss.losses.kernel import Kernel, Profile
    from raoloss.losses.modules import (
        BrierLoss,
        CrossEntropyLoss,
        FisherRaoLoss,
        HellingerLoss,
        Loss,
        MAELoss,
        QCrossEntropyLoss,
    )
    from raoloss.losses.nce_agce import NCEAGCELoss
    from raoloss.losses.nce_rce import NCERCELoss
    from raoloss.losses.registry import get_loss, loss_names, register_loss
    from raoloss.losses.symmetric_cross_entropy import SymmetricCrossEntropyLoss
    from raoloss.review import Review

_SUBMODULES = ["functional", "geometry", "noise"]
_NAMES_BY_MODULE = {
    "classifier": ["RobustClassifier", "load"],
    "compare.tables": ["compare_losses"],
    "correction.loss": ["SelfCorrectingLoss"],
    "correction.rows": ["with_rows"],
    "errors": ["InputError"],
    "labelspace": [
        "ConfusionTracker",
        "CurriculumSampler",
        "CurvedCrossEntropyLoss",
        "CurvedFisherRaoLoss",
        "CurvedQuadraticLoss",
        "ExampleCurvedLoss",
        "Hierarchy",
        "LabelSpace",
        "LatentSpace",
        "autoencode",
        "mistake_severity",
    ],
    "losses.binary": ["BinaryLoss"],
    "losses.bounds": [
        "NoiseBounds",
        "calibrated_probabilities",
        "label_sum",
        "label_sum_range",
        "loss_curve",
        "noise_bounds",
    ],
    "losses.forward_corrected": ["ForwardCorrectedLoss"],
    "losses.gaussian": ["GaussianFisherRaoLoss"],
    "losses.generalized_cross_entropy": ["GeneralizedCrossEntropyLoss"],
    "losses.jensen_shannon": ["JensenShannonLoss"],
    "losses.kernel": ["Kernel", "Profile"],
    "losses.modules": [
        "BrierLoss",
        "CrossEntropyLoss",
        "FisherRaoLoss",
        "HellingerLoss",
        "Loss",
        "MAELoss",
        "QCrossEntropyLoss",
    ],
    "losses.nce_agce": ["NCEAGCELoss"],
    "losses.nce_rce": ["NCERCELoss"],
    "losses.registry": ["get_loss", "loss_names", "register_loss"],
    "losses.symmetric_cross_entropy": ["SymmetricCrossEntropyLoss"],
    "audit": ["LabelAudit", "audit_labels"],
    "review": ["Review"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = [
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
    "SelfCorrectingLoss",
    "SymmetricCrossEntropyLoss",
    "audit_labels",
    "autoencode",
    "calibrated_probabilities",
    "compare_losses",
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


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"raoloss.{name}")
    if name in _MODULE_OF:
        return getattr(import_module(f"raoloss.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'raoloss' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
