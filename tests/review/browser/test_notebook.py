"""`Review.show`, and the audit's own view in a notebook."""

import json
import pickle
from contextlib import closing
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from raoloss import InputError, Review, SelfCorrectingLoss, audit_labels
from raoloss.review.browser.user_rows import read_user_rows

TRUE = np.arange(40) % 2
GIVEN = np.where(np.arange(40) < 4, 1 - TRUE, TRUE)
TEXTS = [f"this is text number {row}" for row in range(40)]
PIXELS = np.random.default_rng(0).integers(0, 256, (40, 5, 6, 3), np.uint8)


def new_review(labels=GIVEN):
    return Review(audit_labels(labels, np.eye(2)[TRUE] * 0.8 + 0.1))


def ask(page, path, body=None):
    request = Request(page.url + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as reply:
        return json.load(reply)


def answer(page, row, label):
    ask(page, "answer", {"request": f"row {row}", "marks": [ask(page, f"card/{row}") | {"label": label}]})


def test_answers_land_in_the_review_and_come_back_only_for_the_same_data():
    review = new_review()
    review.answer([39], [1])
    first = review.show(TEXTS, port=0)
    assert ask(first, "card/2")["texts"] == [["input", TEXTS[2]]]
    answer(first, 2, "0")
    assert (review.errors_found, review.audit.given_label[2], review.audit.verified.sum()) == (1, 0, 2)
    assert pickle.loads(pickle.dumps(review)).errors_found == 1
    review.show(TEXTS, port=0).close()
    with pytest.raises(OSError, match="refused"):
        ask(first, "status")

    other_labels = np.r_[GIVEN[:-1], 0]
    for labels, texts, found in [(GIVEN, TEXTS, 1), (GIVEN, [*TEXTS[:-1], "new"], 0), (other_labels, TEXTS, 0)]:
        for log in (None, first.log):
            (later := new_review(labels)).show(texts, log=log, port=0).close()
            assert later.errors_found == found
    with pytest.raises(InputError, match="39 rows"):
        review.show(TEXTS[1:])


def test_without_rows_to_compare_the_same_labels_are_not_the_same_data():
    with closing((review := new_review()).show(port=0)) as page:
        answer(page, 2, "7")
    assert review.audit.classes.tolist() == [0, 1, 7]
    other = Review(audit_labels(GIVEN, np.eye(2)[np.arange(40) // 20] * 0.8 + 0.1))
    for later, found in [(new_review(), 1), (other, 0)]:
        later.show(port=0).close()
        assert later.errors_found == found


def test_a_shuffled_frame_is_answered_and_undone_by_position():
    frame = pd.DataFrame({"size": np.arange(40.0)}, np.random.default_rng(0).permutation(40))
    review = Review(audit_labels(pd.Series(GIVEN, frame.index), np.eye(2)[TRUE] * 0.8 + 0.1), frame)
    with closing(review.show(port=0)) as page:
        assert ask(page, "card/0")["fields"][-1] == ["index", str(frame.index[0])]
        answer(page, 0, "0")
        assert review.audit.to_frame().query("verified").index.tolist() == [frame.index[0]]
        ask(page, "undo", {"request": "row 0"})
    assert not review.audit.verified.any()


def test_the_criterions_audit_is_reviewed():
    criterion = SelfCorrectingLoss(n_rows=40, n_classes=2)
    criterion(torch.eye(2)[TRUE].requires_grad_(), torch.tensor(GIVEN), torch.arange(40))
    review = Review(criterion.audit(classes=["no", "yes"]))
    with closing(review.show(PIXELS, port=0)) as page:
        answer(page, 0, "no")
    assert review.errors_found == 1


@pytest.mark.parametrize(
    "images",
    [
        PIXELS,
        list(map(Image.fromarray, PIXELS)),
        torch.utils.data.TensorDataset(torch.tensor(PIXELS).permute(0, 3, 1, 2) / 255, torch.tensor(GIVEN)),
        [{"image": one, "label": 0} for one in torch.tensor(PIXELS).permute(0, 3, 1, 2)],
    ],
)
def test_images_in_any_form_keep_their_pixels(images):
    (picture,) = read_user_rows(images, 40).pictures
    assert np.array_equal(picture(3, 100), PIXELS[3])


def test_random_augmentation_does_not_lose_the_log():
    class Augmented(torch.utils.data.Dataset):
        rng = np.random.default_rng(0)

        def __len__(self):
            return 40

        def __getitem__(self, row):
            return self.rng.random((3, 5, 5)), 0

    with pytest.warns(UserWarning, match="augmentation"):
        assert read_user_rows(Augmented(), 40).digest == read_user_rows(Augmented(), 40).digest


def test_an_audit_shows_its_suspects_as_text():
    true = np.tile(TRUE, 10)
    chances = np.abs(np.eye(2)[true] - np.random.default_rng(0).uniform(0.02, 0.3, (400, 1)))
    audit = audit_labels(np.array(["<b>", "<i>"])[np.tile(GIVEN, 10)], chances)
    shown = audit._repr_html_()
    assert (f"{audit.flagged.sum()} flagged" in shown, shown.count("&lt;b&gt;"), "<b>" in shown) == (True, 5, False)
