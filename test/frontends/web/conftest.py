"""A page of the console in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """A tablet-sized page. A script error, or a request to another server, fails the test."""
    with browser.new_context(viewport={"width": 820, "height": 1100}, has_touch=True) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or errors.append(request.url))
        yield page
        assert not errors


@pytest.fixture
def visit_console(page, open_console):
    def visit_console(session):
        api = open_console(session)
        page.goto(f"{api.url}/#token={api.token}")
        expect(page.locator("#connection")).to_have_text("Connected")
        return api

    return visit_console
