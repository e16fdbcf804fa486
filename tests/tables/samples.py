"""A small mixed table, and a review sheet for it that needs no training."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd

from raoloss.tables import clean_labels, read_table
from raoloss.tables.identity.records import Records
from raoloss.tables.sheets.sheet import build_sheet, write_sheet

WORDS = {"billing": "invoice refund charge", "café": "coffee milk beans", "shipping": "parcel courier delay"}


def tickets(n_rows=60, seed=0):
    """Every cell is text, as in a clean CSV. `team` follows from the other columns."""
    rng = np.random.default_rng(seed)
    teams = rng.integers(0, 3, n_rows)
    names = list(WORDS)
    return pd.DataFrame(
        {
            "id": [f"{number:05d}" for number in rng.permutation(n_rows) * 7],
            "amount": [f"{value:.2f}" for value in rng.normal(700 + 600 * teams, 150)],
            "channel": rng.choice(["e-mail", "phone", "web"], n_rows),
            "opened": (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n_rows), "D")).astype(str),
            "message": [f'About the {" ".join(rng.choice(WORDS[names[team]].split(), 4))}, "please"' for team in teams],
            "team": [names[team] for team in teams],
        }
    )


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def write_sheet_for(data_path, sheet_path, label="team"):
    frame = read_table(data_path, expect=[label])
    labels = clean_labels(frame[label])
    chances = np.random.default_rng(0).random(len(frame))
    suggested = [next(iter(labels.classes.values()))] * len(frame)
    audit = pd.DataFrame({"suggested_label": suggested, "error_probability": chances, "flagged": chances > 0.8})
    records = Records(frame.drop(columns=label), is_image_folder=data_path.is_dir())
    blank = {"spot_check": np.zeros(len(frame), bool), "answers": {}, "originals": {}, "remarks": {}}
    sheet = build_sheet(records, labels.texts, audit, draws=records.draws, **blank)
    write_sheet(sheet.iloc[np.argsort(-chances)], list(labels.classes), sheet_path)
    return sheet_path


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as text:
        return list(csv.DictReader(text))


def write_rows(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as text:
        writer = csv.DictWriter(text, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def answer(sheet_path, answers):
    """Fill in a CSV sheet: `answers` maps row numbers to classes."""
    rows = read_rows(sheet_path)
    for row in rows:
        row["corrected_label"] = answers.get(int(row["row"]), row["corrected_label"])
    return write_rows(sheet_path, rows)
