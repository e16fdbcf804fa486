"""Where downloads and embeddings are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("RAOLOSS_CACHE") or platformdirs.user_cache_dir("raoloss"))
