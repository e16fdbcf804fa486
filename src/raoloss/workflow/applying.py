"""`raoloss apply`: a copy of the data with a reviewer's corrections."""

import filecmp
import gzip
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from raoloss.atomic import atomic_path, drafts_in
from raoloss.cells.names import find_name, match_name
from raoloss.errors import InputError
from raoloss.labels.spelling import has_two_spellings
from raoloss.review.changes import list_changes
from raoloss.review.evidence_file import read_settings
from raoloss.stored.sheets import is_of_format_1
from raoloss.tables import ReadOptions, open_table
from raoloss.tables.expressions import is_same_label
from raoloss.tables.file import SUFFIXES, TableFile
from raoloss.tables.limits import TooLargeError
from raoloss.tables.sheets.returned_sheet import ReturnedSheet
from raoloss.tables.sheets.sheet import GIVEN, VOTES
from raoloss.workflow.answers import GatheredAnswers, with_last_run
from raoloss.workflow.corrections.labels import copy_with_answers, is_earlier_copy, notes_on_restating
from raoloss.workflow.corrections.votes import copy_with_results
from raoloss.workflow.job import ColumnOptions, Job, data_checksum, job_of
from raoloss.workflow.large_files.sampling import RandomSample
from raoloss.workflow.outputs import EVIDENCE, LOG, check_output_file, has_content, is_input, not_ours
from raoloss.workflow.reading.columns import as_in, as_in_run, with_defaults
from raoloss.workflow.reading.data import labelled_data


@dataclass(frozen=True)
class Applied:
    label: str | None
    """The column that was corrected. None if the annotators' answers were kept, and the results added beside them."""
    changes: Counter[tuple[str, str]]
    """The number of rows for each pair of old and new label. An empty label is ""."""
    confirmed: int
    notes: list[str]
    rows: pd.DataFrame
    """As `Run.changes` lists them."""


def apply_corrections(
    data: str,
    sheet: str,
    out: Path,
    label: str | None,
    reading: ReadOptions,
    *,
    target: str | None = None,
    exact_labels: bool = False,
    overwrite: bool = False,
) -> Applied:
    """`sheet` may also be a run's folder, or its log."""
    source = Path(sheet).parent if Path(sheet).name == LOG else Path(sheet)
    check_output_file(out, [data, sheet])
    returned = None if source.is_dir() else ReturnedSheet(sheet)
    evidence_file = (source.parent if returned else source) / EVIDENCE
    settings = read_settings(evidence_file)
    job = job_of(settings, source) if settings else None
    is_data_of_run = bool(job and settings["data_sha256"] and settings["data_sha256"] == data_checksum(Path(data)))
    reading = _reading(reading, job, is_data_of_run, returned)
    of_run = job.columns if job else ColumnOptions()
    expect = [*filter(None, [label]), *((*of_run.named, *job.features) if job else returned.others if returned else ())]
    with open_table(data, reading, expect=expect) as whole:
        _check_format(whole, out)
        exact = exact_labels or has_two_spellings(returned[GIVEN] if returned else ())
        asked = _with_options(replace(of_run, label=label or of_run.label), target, exact)
        table, frame = _read(whole, asked, source, returned)
        columns, is_of_run = _columns(table, frame, label, returned, job, source)
        read = labelled_data(table, frame, _with_options(columns, target, exact))
        labels, records = with_last_run(read.labels, evidence_file.parent), read.records
        gathered = GatheredAnswers(None if returned else source, records, labels, read.all_others)
        gathered.add_sheets([returned] if returned else [], [data])
        history, has_run = gathered.history, is_of_run and is_data_of_run
        if not (history.told or history.disputed or history.set_aside or (labels.is_majority and has_run)):
            raise InputError(
                " ".join([f"{sheet}: It has no answer for this data, so there is nothing to apply.", *gathered.notes()])
            )
        answers = {row: answer for row, answer in sorted(history.told.items()) if answer != labels.texts[row]}
        adds_columns = labels.is_majority or bool(table.export and table.export.void_rows & set(answers))
        with drafts_in(out.parent) as drafts:
            copy = drafts / "corrected"
            if adds_columns:
                notes = copy_with_results(table, frame, read, history, evidence_file if has_run else None, copy)
                if has_content(out) and not (overwrite or filecmp.cmp(out, copy, shallow=False)):
                    raise not_ours(out)
            else:
                overwrite |= not answers and out.is_file() and filecmp.cmp(out, table.path, shallow=False)
                name, answered = read.label, history.answers
                if has_content(out) and not (overwrite or is_earlier_copy(out, table, name, answered, copy)):
                    raise not_ours(out)
                copy_with_answers(table, frame[name], labels, answers, copy)
                notes = notes_on_restating(read.all_others, labels, answers)
            _put_in_place(copy, out)
    changes = Counter((labels.texts[row], answer) for row, answer in answers.items())
    changed_column = None if adds_columns else read.label
    confirmed = len(history.told.keys() - answers)
    return Applied(changed_column, changes, confirmed, [*notes, *gathered.notes()], list_changes(history, records))


def check_list_of_changes(path: Path, out: Path, inputs: list[str], overwrite: bool) -> None:
    """People write in such a list, so an earlier one is not replaced unasked."""
    if is_input(path, inputs) or path.resolve() == out.resolve() or (has_content(path) and not overwrite):
        raise InputError(f"{path} is taken. Give --changes a file of its own, or pass --overwrite for an earlier list.")
    check_output_file(path, inputs)


def _read(
    whole: TableFile, columns: ColumnOptions, source: Path, sheet: ReturnedSheet | None
) -> tuple[TableFile, pd.DataFrame]:
    """Of a file that is too large to hold, a sample has the answered rows, and shows how each class is stored."""
    with suppress(TooLargeError):
        return whole, whole.read(columns.label, *columns.more_labels)
    head = next(whole.chunks())
    label = columns.label or _label_column(head, sheet, source)
    columns = replace(columns, label=label, id=match_name(head, columns.id), types={})
    sample = RandomSample(whole, columns, None if sheet else source, [sheet] if sheet else [])
    return sample, sample.read(label)


def _reading(asked: ReadOptions, job: Job | None, is_data_of_run: bool, sheet: ReturnedSheet | None) -> ReadOptions:
    """The run's own file is read as it was then, unless the user says otherwise."""
    is_plain = asked.plain_table or bool(job and job.reading.plain_table) or bool(sheet and is_of_format_1(sheet))
    if job and is_data_of_run:
        asked = replace(job.reading, **{name: value for name, value in vars(asked).items() if value is not None})
    return replace(asked, plain_table=is_plain, class_numbers=bool(job and job.reading.class_numbers))


def _with_options(columns: ColumnOptions, target: str | None, exact: bool) -> ColumnOptions:
    labels = replace(columns.labels, target=target or columns.labels.target, exact=exact or columns.labels.exact)
    return replace(columns, labels=labels)


def _columns(
    table: TableFile, frame: pd.DataFrame, label: str | None, sheet: ReturnedSheet | None, job: Job | None, source: Path
) -> tuple[ColumnOptions, bool]:
    """What the columns are for, and whether that is as in the run."""
    if job:
        of_run, label = job.columns, find_name(frame, label or job.columns.label)
        if is_same_label(of_run.label, label, frame):
            return as_in_run(replace(job, columns=replace(of_run, label=label)), table, frame), True
        if match_name(of_run.more_labels, label):
            return as_in_run(job, table, frame), True
    elif table.export and (label or table.export.label):
        return with_defaults(ColumnOptions(label), table, frame), False
    if sheet and VOTES in sheet:
        raise InputError(f"{source}: Only its run knows the annotators' columns. Put it into that run's folder.")
    return as_in(ColumnOptions(label or _label_column(frame, sheet, source)), table, frame), False


def _label_column(frame: pd.DataFrame, sheet: ReturnedSheet | None, source: Path) -> str:
    if not sheet:
        raise InputError(f"{source} holds no run that names the column of labels. Name it with --label.")
    return sheet.label_column(frame)


def _check_format(table: TableFile, out: Path) -> None:
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    if suffix not in table.suffixes and any(suffix in suffixes for suffixes in SUFFIXES.values()):
        ending = f"a name that ends in {table.suffixes[0]}" if table.suffixes[0] else "a new folder"
        raise InputError(f"The corrected data keeps the format of {table.name}. Give --out {ending}.")
    if table.path.is_dir() and (out.exists() or out.resolve().is_relative_to(table.path)):
        raise InputError(f"Give --out a new folder, outside {table.name}.")


def _put_in_place(copy: Path, out: Path) -> None:
    if copy.is_dir():
        copy.rename(out)
        return
    with atomic_path(out) as draft:
        if out.suffix.lower() == ".gz":
            with copy.open("rb") as plain, draft.open("wb") as file, gzip.GzipFile(out.name, "wb", 6, file) as packed:
                shutil.copyfileobj(plain, packed)
        else:
            shutil.move(copy, draft)
