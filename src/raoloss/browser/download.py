"""The corrected data as one file, which waits in a private folder for the browser to fetch it."""

import tempfile
import threading
import zipfile
from pathlib import Path
from typing import Any

from raoloss.workflow.run import Run


class Download:
    def __init__(self) -> None:
        self.path: Path | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()

    def prepare(self, run: Run) -> dict[str, Any]:
        with self._lock:
            run.check_data()
            self.close()
            self._scratch = tempfile.TemporaryDirectory(prefix="raoloss-", ignore_cleanup_errors=True)
            copy = Path(self._scratch.name, f"corrected-{Path(run.job.data).name}")
            applied = run.apply(copy)
            self.path = _zipped(copy) if copy.is_dir() else copy
            return {"name": self.path.name, "changed": applied.changes.total(), "notes": applied.notes}

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()
        self.path = None


def _zipped(folder: Path) -> Path:
    path = folder.with_name(f"{folder.name}.zip")
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:  # data sets often have files dated 1970
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder.parent))
    return path
