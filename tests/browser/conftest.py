"""A real Chromium against a live server."""

import os
import shutil
from unittest import mock

import pytest
from django.conf import settings
from django.test import Client

from apps.accounts.models import User
from tests.browser.accessibility import Inspector

# Chromium reads only the last such list, so this one repeats what matters in Playwright's.
SWITCHED_OFF = ["HttpsUpgrades", "MediaRouter", "OptimizationHints", "PaintHolding", "NetworkTimeServiceQuerying"]
# Each new window would spend a second of processor time on parts of the browser's own interface.
SWITCHED_OFF += ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess", "RenderDocument"]
FLAGS = ["--disable-gpu", "--disable-software-rasterizer", f"--disable-features={','.join(SWITCHED_OFF)}"]
FLAGS += ["--js-flags=--no-turbofan"]  # no page lives long enough to repay the slowest of the compilers


@pytest.fixture(scope="package")
def browser(django_db_setup):
    """For this package and not the session: while Playwright's event loop runs, no other test could start one."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("The browser tests need `chromium` on the PATH.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=15_000)  # longer than any page waits between two polls
    # Django takes that loop for async code, although the tests only ever block.
    with mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"), sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def console_errors():
    """A test that causes errors on purpose checks this list, then clears it."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def open_page(browser, live_server, transactional_db, console_errors):
    """Opens a tab as a user, or signed out. `base_url` points it at another server."""
    contexts = []

    def open_page(user=None, *, width=1440, height=900, scheme="light", base_url=live_server.url):
        viewport = {"width": width, "height": height}
        looks = {"color_scheme": scheme, "reduced_motion": "reduce"}  # a spinner is painted sixty times a second
        context = browser.new_context(base_url=base_url, viewport=viewport, **looks)
        context.set_default_timeout(15_000)
        contexts.append(context)
        if user:
            client = Client()
            client.force_login(user)
            name = settings.SESSION_COOKIE_NAME
            context.add_cookies([{"name": name, "value": client.cookies[name].value, "url": base_url}])
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and console_errors.append(message.text))
        page.on("pageerror", lambda error: console_errors.append(str(error)))
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def administrator(transactional_db):
    return User.objects.create_superuser("administrator@example.com", "a long password")


@pytest.fixture
def page(open_page, administrator):
    return open_page(administrator)


@pytest.fixture(scope="package")
def assert_accessible(browser):
    inspector = Inspector()

    def assert_accessible(page):
        faults = inspector.serious_faults(page)
        assert not faults, "\n".join(faults)

    return assert_accessible
