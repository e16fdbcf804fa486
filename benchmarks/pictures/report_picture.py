"""Make docs/images/report.png: the top of the report on made-up support tickets. Needs Chromium on the PATH."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from raoloss import RobustClassifier
from raoloss.noise import corrupt
from raoloss.report.page import render_report

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "report.png"
REQUESTS = {
    "billing": ["I was charged twice for the {}.", "The invoice for my {} shows the wrong VAT."],
    "refund": ["I sent the {} back and want my money.", "When will I be repaid for the returned {}?"],
    "delivery": ["My {} has still not arrived.", "Tracking says the {} went to another address."],
    "damage": ["The {} came with a deep crack.", "My new {} stopped working after two days."],
    "account": ["I cannot log in to register my {}.", "Please reset my password so I can order a {}."],
    "advice": ["Which {} suits a small flat?", "Does the {} come in other colours?"],
}
VAGUE_REQUESTS = ["I have a question about the {}.", "There is a problem with my {} order."]
PRODUCTS = ["kettle", "desk lamp", "monitor", "blender", "office chair", "printer", "heater", "speaker"]
OPENINGS = ["", "Hello. ", "Good morning. ", "Sorry to write again. ", "Quick question. "]
CLOSINGS = ["", " Thanks!", " Please advise.", " Could someone call me?", " I need an answer this week."]


def tickets(n_rows: int = 2400) -> tuple[pd.DataFrame, np.ndarray]:
    """Tickets and their topics. Each topic is often mistaken for the one listed beside it, and seldom for others."""
    rng = np.random.default_rng(0)
    topics = rng.choice(list(REQUESTS), n_rows)
    requests = [rng.choice(VAGUE_REQUESTS if rng.random() < 0.15 else REQUESTS[topic]) for topic in topics]
    messages = [rng.choice(OPENINGS) + one.format(rng.choice(PRODUCTS)) + rng.choice(CLOSINGS) for one in requests]
    frame = pd.DataFrame(
        {
            "message": messages,
            "channel": rng.choice(["email", "chat", "web form"], n_rows),
            "order value": rng.gamma(3, 30, n_rows).round(2),
        }
    )
    transition = np.full((6, 6), 0.01)
    transition[np.arange(6), np.arange(6) ^ 1] = [0.12, 0.2, 0.06, 0.14, 0.02, 0.04]
    transition += np.diag(1 - transition.sum(axis=1))
    return frame, corrupt(topics, None, "matrix", seed=0, classes=list(REQUESTS), transition=transition)


def screenshot(page: Path, picture: Path, width: int, height: int) -> None:
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--hide-scrollbars", "--force-device-scale-factor=1.5", f"--window-size={width},{height}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium does not start as root without it
    flags += [f"--user-data-dir={page.parent / 'profile'}", f"--screenshot={picture}"]
    subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True)


def main() -> None:
    frame, topics = tickets()
    model = RobustClassifier().fit(frame, topics)
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "report.html")
        page.write_text(render_report(model, frame, source="tickets.csv", label="topic"), encoding="utf-8")
        screenshot(page, PICTURE, 1120, 985)
    Image.open(PICTURE).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
