import pytest


@pytest.fixture(scope="session")
def browser():
    pytest.importorskip("playwright.sync_api")
    from programs import CHROMIUM, chromium

    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    from programs import jupyter

    with jupyter(tmp_path_factory.mktemp("jupyter")) as started:
        yield started


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1400, "height": 1500})
    opened = context.new_page()
    yield opened
    context.close()


@pytest.fixture
def lab(server, page):
    from lab import Lab

    opened = Lab(server, page)
    yield opened
    opened.shut_down_kernel()
