"""Embeddings on disk, by a digest of what was embedded. The texts and images themselves are never stored."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import numpy as np

from raoloss.cache import cache_folder


class EmbeddingCache:
    """One SQLite file for each `name`. A cache that cannot be read or written costs time and nothing else."""

    def __init__(self, name: str) -> None:
        self.path = cache_folder() / "embeddings" / f"{name}.sqlite"

    def read(self, digests: set[bytes]) -> dict[bytes, np.ndarray]:
        """Return the vectors of those digests that are stored."""
        found = {}
        with suppress(OSError, sqlite3.Error), self._transaction() as database:
            for digest in digests:
                for (vector,) in database.execute("SELECT vector FROM embeddings WHERE digest = ?", (digest,)):
                    found[digest] = np.frombuffer(vector, dtype="<f4")
        return found

    def write(self, vectors: dict[bytes, np.ndarray]) -> None:
        rows = [(digest, vector.astype("<f4").tobytes()) for digest, vector in vectors.items()]
        with suppress(OSError, sqlite3.Error), self._transaction() as database:
            database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", rows)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        # Private, since an embedding says much about what it was made from.
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS embeddings (digest BLOB PRIMARY KEY, vector BLOB)")
            yield database
