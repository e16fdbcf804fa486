"""Train classifiers when some labels are wrong, and find the labels to fix.

The public names are listed in `__init__.pyi`. They load on first use, so that a loss imports torch alone and
`raoloss --help` nothing heavy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
