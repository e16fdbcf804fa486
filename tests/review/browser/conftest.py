import shutil
import subprocess
import sys
import threading

import pytest

from raoloss.review.browser.server import Server
from raoloss.workflow.run import Run
from raoloss.workflow.serving import FolderService
from tests.review.browser.runs import OUT


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RAOLOSS_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("The tests of the review page need chromium on the PATH.")
    playwright.expect.set_options(timeout=60_000)  # for a busy machine
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def context(browser):
    """Tabs that share their storage. None may raise an error, or ask another host for anything."""
    errors, addresses = [], []
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: addresses.append(request.url))
        yield context
    assert errors == []
    assert [address for address in addresses if not address.startswith("http://127.0.0.1:")] == []


@pytest.fixture
def host():
    """Serves the folder from a thread, which is far quicker than `serve`. Gives each reviewer's address."""
    started = []

    def start(*reviewers, **options):
        server = Server(FolderService(Run(OUT), reviewers, **options), OUT, port=0)
        started.append((server, thread := threading.Thread(target=server.serve)))
        thread.start()
        return list(server.addresses.values())

    yield start
    for server, thread in started:
        server.stop()
        thread.join()


@pytest.fixture
def serve():
    """Starts `raoloss review`, and gives its process and its first address."""
    started = []

    def start(*options):
        command = [sys.executable, "-m", "raoloss", "review", "--no-browser", *options]
        started.append(server := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return server, server.stdout.readline().split()[-1]

    yield start
    for server in started:
        server.terminate()
        server.communicate()
