import base64
import io
import re
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

from raoloss import RobustClassifier
from raoloss.audit import LabelAudit
from raoloss.audit.classes import Classes
from raoloss.features.schema import infer_schema
from raoloss.report.page import render_report

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning:raoloss")

TRIALS = pd.DataFrame(
    {"model": ["linear"], "loss": ["fisher-rao"], "noise_corrected": [False], "agreement": [0.7], "weight": [1.0]}
)


class Page(HTMLParser):
    """What a browser would make of the report: its elements, and the text and table rows of each section."""

    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self._texts, self.rows, self._section, self._cell = html, [], {}, {}, "", None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag in ("header", "section"):
            self._section = dict(attributes).get("id", "answer")
        elif tag == "tr":
            self.rows.setdefault(self._section, []).append([])
        elif tag in ("td", "th"):
            self._cell = ""

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.rows[self._section][-1].append(" ".join(self._cell.split()))
            self._cell = None

    def handle_data(self, data):
        self._texts[self._section] = self._texts.get(self._section, "") + data
        if self._cell is not None:
            self._cell += data

    @property
    def text(self):
        return {section: " ".join(text.split()) for section, text in self._texts.items()}

    def pictures(self, media_type):
        sources = [attributes["src"] for tag, attributes in self.elements if tag == "img"]
        return [base64.b64decode(source.split(",")[1]) for source in sources if source.startswith(f"data:{media_type}")]


def audit_of(classes, given, chances, verified=(), transition=None, measured=True):
    """`given` holds class numbers. A wrong label's true class is the one before it, and a NaN chance is no label."""
    classes, given, chances = np.array(classes), np.array(given), np.array(chances, float)
    size, checked, empty = len(classes), np.isin(np.arange(len(given)), verified), np.isnan(chances)
    judged = chances[~empty & ~checked]
    rate = judged.mean() if len(judged) else 0.0
    return LabelAudit(
        target=Classes(names=classes),
        given_label=np.where(empty, None, classes[given]),
        suggested_label=classes[given - (chances > 0.5)],
        error_probability=chances,
        flagged=chances > 0.5,
        hard=np.zeros(len(given), bool),
        verified=checked,
        noise_rate=rate,
        noise_rate_interval=(rate / 2, min(1, 2 * rate)),
        transition_matrix=0.8 * np.eye(size) + 0.2 * np.roll(np.eye(size), 1, 1) if transition is None else transition,
        class_prior=np.full(size, 1 / size),
        measured=measured,
    )


def render(audit, frame=None, column_types=None, **options):
    frame = pd.DataFrame({"size": np.arange(len(audit.flagged)) + 0.5}) if frame is None else frame
    model = SimpleNamespace(
        audit_=audit, trials_=TRIALS, notes_=[], grouped_by_=[], schema_=infer_schema(frame, column_types=column_types)
    )
    return Page(render_report(model, frame, **{"source": "pets.csv", "label": "kind"} | options))


PETS = audit_of(["cat", "dog", "fox"], [0, 0, 0, 0, 1, 1, 1, 1, 2, 2], [0, 0.3, 0, 0.1, 0.7, 0, 0.9, 0, 0.8, 0.2])


@pytest.fixture(scope="module")
def pets():
    frame = pd.DataFrame({"size": np.arange(10) + 0.5, "owner": list("ABCDEFGHIJ")}, index=np.arange(10)[::-1])
    ids = pd.Series([f"00{row}" for row in range(10)], frame.index)
    return render(PETS, frame, {"owner": "ignored"}, ids=ids, test_accuracy=0.875, notes=["Two spellings of cat."])


def test_leads_with_the_answer(pets):
    assert pets.text["answer"].startswith("Label audit pets.csv · column kind · 10 rows · 3 classes About 30.0% of")
    for fact in ("3 labels look wrong", "≈ 3of 10", "15.0–60.0%", "87.5%", "Two spellings"):
        assert fact in pets.text["answer"]


def test_without_answers_it_states_counts_and_no_rate():
    page = render(replace(PETS, measured=False, noise_rate_interval=(0, 1), hard=PETS.error_probability == 0.3))
    assert "3 classes 3 labels are flagged for a second look. The model disagrees with 1 more" in page.text["answer"]
    assert "20 random checks" in page.text["answer"]
    assert "%" not in page.text["answer"]
    assert "look wrong" not in page.html
    assert page.rows["confusion"][2:5] == [["cat", "", "2", ""], ["dog", "", "", "1"], ["fox", "", "", ""]]
    assert page.rows["classes"][:2] == [["Given label", "Rows", "Flagged", "Share flagged"], ["dog", "4", "2", "50.0%"]]
    assert not re.search("probably right|Stop when|should turn up", page.html)


def test_a_bare_audit_with_its_conflicting_copies():
    frame = pd.DataFrame({"size": np.arange(10) + 0.5, "kind": PETS.given_label})
    page = Page(
        render_report(
            replace(PETS, conflicts=[np.array([0, 4])]), pl.from_pandas(frame), source="pets.csv", label="kind"
        )
    )
    assert page.rows["suspects"][1] == ["7", "size 6.5", "dog → cat", "90%"]
    assert "Copies with different labels: 1 set (rows 1, 5)" in page.text["answer"]
    assert "models" not in page.text


def test_suspects_are_numbered_by_position_and_leave_out_ignored_columns(pets):
    assert pets.rows["suspects"][1:] == [
        ["7", "006 size 6.5", "dog → cat", "90%"],
        ["9", "008 size 8.5", "fox → dog", "80%"],
        ["5", "004 size 4.5", "dog → cat", "70%"],
    ]
    assert pets.rows["columns"][1:] == [["size", "number", "numbers"], ["owner", "ignored", "as asked"]]


def test_the_heat_map_has_true_classes_in_rows(pets):
    assert pets.rows["confusion"][1:] == [
        ["True class", "cat", "dog", "fox"],
        ["cat", "80", "20", ""],
        ["dog", "", "80", "20"],
        ["fox", "20", "", "80"],
    ]


def test_noisiest_class_comes_first(pets):
    assert pets.rows["classes"][1:] == [
        ["fox", "2", "1", "50.0%"],
        ["dog", "4", "2", "40.0%"],
        ["cat", "4", "0", "10.0%"],
    ]


def test_verified_and_unlabelled_rows_are_counted_apart():
    page = render(audit_of([False, True], [0, 0, 0, 1, 1, 1], [0, 0, 0.9, np.nan, 0.4, 0.2], verified=[0, 1]))
    for fact in (
        "50.0% of the unverified labels",
        "of 3 not yet verified",
        "Verified rows2",
        "Without a label: 1 row,",
    ):
        assert fact in page.text["answer"]
    assert page.rows["classes"][1:] == [["False", "1", "1", "90.0%"], ["True", "2", "0", "30.0%"]]


@pytest.mark.parametrize(
    ("chances", "verified", "headline", "sections"),
    [
        ([0.01] * 4, [], "No label stands out", set()),
        ([0] * 4, range(4), "Every label has been verified.", set()),
        ([0.6, 0, 0, 0], [], "1 label looks wrong.", {"suspects"}),
        ([0.4] * 4, [], "No label stands out", {"suspects", "confusion", "classes"}),
    ],
)
def test_little_to_review(chances, verified, headline, sections):
    page = render(audit_of([0, 1], [0, 0, 1, 1], chances, verified))
    assert headline in page.text["answer"]
    assert set(page.text) == {"", "answer", "limits", "models", "columns"} | sections


def test_users_text_stays_text_and_the_page_is_repeatable():
    markup = '"><script>{{ 7*7 }}'
    classes = [markup, "$5 to $10", "配送の遅れ", "شكوى\x00"]
    audit, frame = audit_of(classes, range(4), [0.9] * 4), pd.DataFrame({markup: [markup] * 4})
    options = {"source": markup + "\udce9", "label": markup, "ids": frame[markup], "notes": [markup]}
    page = render(audit, frame, {markup: "text"}, **options)

    assert page.html.encode() == render(audit, frame, {markup: "text"}, **options).html.encode()
    assert page.rows["suspects"][1][:3] == ["1", markup * 2, f"{markup} → شكوى"]
    assert "<script" not in page.html
    assert [tag for tag, attributes in page.elements if {"src", "href"} & attributes.keys()] == []
    assert not re.search(r"url\(|@import", page.html)


def test_size_is_bounded_and_the_most_confused_classes_are_kept():
    rng, n_rows = np.random.default_rng(0), 20_000
    transition = 0.9 * np.eye(150) + 0.1 / 150
    transition[140, [140, 70]] += [-0.4, 0.4]
    classes = [f"{'department ' * 30}{number}" for number in range(150)]
    audit = audit_of(classes, rng.integers(150, size=n_rows), rng.random(n_rows), transition=transition)
    frame = pd.DataFrame(rng.random((n_rows, 50))).assign(story="Once upon a time. " * 30)
    page = render(audit, frame, {"story": "ignored"}, notes=["A long note. " * 1000] * 1000)

    assert len(page.html) < 300_000
    assert "16 most confused of the 150" in page.text["confusion"]
    assert [name.split()[-1] for name in page.rows["confusion"][1][1:3]] == ["70", "140"]
    assert page.rows["confusion"][3][1:3] == ["40", "50"]
    assert page.rows["columns"][1] == ["0, 1, 2, 3, 4 and 45 more", "number", "numbers"]


def test_thumbnails_are_small_and_a_lost_file_is_only_named(tmp_path):
    paths = [str(tmp_path / name) for name in ("red.jpg", "blue.jpg", "lost.jpg")]
    Image.new("RGB", (900, 600), "red").save(paths[0])
    Image.new("RGB", (32, 32), "blue").save(paths[1], comment="taken at home")
    page = render(audit_of(["a", "b"], [0, 1, 1], [0.8, 0.9, 0.7]), pd.DataFrame({"file": paths}), {"file": "image"})

    blue, red = (Image.open(io.BytesIO(picture)) for picture in page.pictures("image/jpeg"))
    assert (blue.size, red.size) == ((32, 32), (240, 160))
    assert (np.argmax(blue.getpixel((0, 0))), np.argmax(red.getpixel((0, 0)))) == (2, 0)
    assert "comment" not in blue.info
    assert "lost.jpg" in page.text["suspects"]
    assert str(tmp_path) not in page.html


def test_a_real_fit():
    labels = np.repeat(["low", "high"], 40)
    frame = pd.DataFrame({"height": np.random.default_rng(0).normal(labels == "high", 0.05), "copy": labels})
    labels[[3, 11, 50, 77]] = ["high", "high", "low", "low"]
    model = RobustClassifier(loss="fisher-rao").fit(frame[["height"]], labels)
    page = Page(render_report(model, frame, source="heights.csv", label="level"))

    assert {row[0] for row in page.rows["suspects"][1:]} == {"4", "12", "51", "78"}
    assert len(page.rows["models"][1:]) == len(model.trials_)
    assert page.rows["columns"][-1] == ["copy", "ignored", "left out before training"]
