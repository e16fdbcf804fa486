"""The benchmark of five reviewers, at a small size."""

from benchmarks.audit.reviewers import CARELESS, NAMES, simulate
from raoloss.workflow.run import Run
from raoloss.workflow.serving import FolderService
from tests.review.browser.runs import in_a_thread


def serve(out):
    return in_a_thread(FolderService(Run(out), NAMES))


def test_no_answer_is_lost_over_two_restarts_and_a_careless_reviewer_does_little_harm(tmp_path):
    found = simulate(tmp_path, "guesses", 0, n_rows=800, noise=0.1, n_answers=350, carelessness=1, serve=serve)
    assert (found["answers"], found["lost"], found["replaced unseen"]) == (350, 0, 0)
    assert found["found careless"] == CARELESS
    assert found["errors after apply"] < found["with no second opinions"] / 2
