"""The folder that Hugging Face's `Dataset.save_to_disk` writes: Arrow streams, which its `state.json` lists."""

import json
import secrets
import shutil
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from raoloss.cells.names import listing
from raoloss.errors import InputError
from raoloss.tables.formats.arrow import ArrowFile
from raoloss.tables.views import Edits

STATE, _INFO, _SPLITS = "state.json", "dataset_info.json", "dataset_dict.json"


def is_saved_dataset(folder: Path) -> bool:
    """Whether the folder holds a `Dataset` or a `DatasetDict`."""
    return (folder / _SPLITS).is_file() or ((folder / STATE).is_file() and (folder / _INFO).is_file())


class SavedDataset(ArrowFile):
    """One split of a data set."""

    suffixes = ("",)

    def _json(self, name: str) -> dict[str, Any]:
        return json.loads((self.path / name).read_bytes())

    @cached_property
    def _shards(self) -> dict[str, pa.Table]:
        """They are mapped into memory, and so read only as they are used."""
        if (self.path / _SPLITS).is_file():
            splits = self._json(_SPLITS)["splits"]
            raise InputError(f"This holds the splits {listing(splits)}. Give one, such as {Path(self.name, splits[0])}")
        names = [Path(file["filename"]).name for file in self._json(STATE)["_data_files"]]
        if not names:
            raise InputError("The data set is empty.")
        return {name: pa.ipc.open_stream(pa.memory_map(str(self.path / name))).read_all() for name in names}

    @property
    def _schema(self) -> pa.Schema:
        return next(iter(self._shards.values())).schema

    def _batches(self, size: int) -> Iterator[pa.RecordBatch]:
        return chain.from_iterable(shard.to_batches(size) for shard in self._shards.values())

    def _write(self, edits: Edits, out: Path) -> None:
        shutil.copytree(self.path, out, ignore=shutil.ignore_patterns("*.arrow"))
        batches = {name: shard.to_batches() for name, shard in self._shards.items()}
        tables = self._edited(chain.from_iterable(batches.values()), edits)
        for name, own in batches.items():
            shard = pa.concat_tables(list(islice(tables, len(own))) or [self._shards[name]])
            with pa.ipc.new_stream(out / name, shard.schema) as stream:
                stream.write_table(shard)
        # With the old fingerprint, `Dataset.map` could take its results from a cache of the uncorrected rows.
        (out / STATE).write_text(json.dumps(self._json(STATE) | {"_fingerprint": secrets.token_hex(8)}, indent=2))
        if not set(edits) <= set(self._columns):  # without its list of features, a data set goes by the schema
            (out / _INFO).write_text(json.dumps(self._json(_INFO) | {"features": None}, indent=2))
