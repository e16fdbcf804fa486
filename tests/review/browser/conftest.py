import shutil
from contextlib import ExitStack

import pytest

from raoloss.workflow.run import Run
from raoloss.workflow.serving import FolderService
from tests.review.browser.runs import OUT, in_a_thread


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RAOLOSS_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def _first_tab():
    """The tests share it, since a new window costs more than most of them. Storage is by port, so each has its own."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("The tests of the review page need chromium on the PATH.")
    playwright.expect.set_options(timeout=60_000)  # for a busy machine
    with playwright.sync_playwright() as driver:
        context = driver.chromium.launch(executable_path=chromium).new_context()
        context.set_default_timeout(60_000)
        context.add_init_script("addEventListener('securitypolicyviolation', (event) => reportError(event.blockedURI))")
        yield context.new_page()


@pytest.fixture
def page(_first_tab):
    """No tab may raise an error, or try what the page's policy forbids, such as asking another host for anything."""
    page, errors = _first_tab, []
    page.set_viewport_size({"width": 1280, "height": 720})
    page.context.on("weberror", listener := lambda error: errors.append(error.error))
    yield page
    page.context.remove_listener("weberror", listener)
    page.unroute_all()
    for other in page.context.pages[1:]:
        other.close()
    page.goto("about:blank")
    assert errors == []


@pytest.fixture
def host():
    """Serves the folder from a thread, until `host.stop()`. Gives each reviewer's address."""

    def start(*reviewers, data=None, port=0, descriptions=None):
        service = FolderService(Run(OUT, data), reviewers, descriptions)
        service.facts["restart"] = "raoloss review"
        return servers.enter_context(in_a_thread(service, port))

    with ExitStack() as servers:
        start.stop = servers.close
        yield start
