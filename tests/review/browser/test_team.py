"""The benchmark of five reviewers, at a small size."""

import threading
from contextlib import contextmanager

from benchmarks.audit.reviewers import CARELESS, NAMES, simulate
from raoloss.review.browser.server import Server
from raoloss.workflow.run import Run
from raoloss.workflow.serving import FolderService


@contextmanager
def in_a_thread(out):
    server = Server(FolderService(Run(out), NAMES), out, port=0)
    (thread := threading.Thread(target=server.serve)).start()
    try:
        yield list(server.addresses.values())
    finally:
        server.stop()
        thread.join()


def test_no_answer_is_lost_over_two_restarts_and_a_careless_reviewer_does_little_harm(tmp_path):
    found = simulate(tmp_path, "guesses", 0, n_rows=800, noise=0.1, n_answers=350, carelessness=1, serve=in_a_thread)
    assert (found["answers"], found["lost"], found["replaced unseen"]) == (350, 0, 0)
    assert found["found careless"] == CARELESS
    assert found["errors after apply"] < found["with no second opinions"] / 2
