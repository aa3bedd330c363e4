"""The inspector in headless Chromium. Each test also fails on a script's error, or a request to another host."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from rawrag.transfer import export_lines

pytestmark = pytest.mark.asyncio(loop_scope="module")
PASSWORD = "made-up-Pa55word"
expect.set_options(timeout=20_000)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=chromium)


@pytest_asyncio.fixture(loop_scope="module")
async def visit(browser, noor, serve):
    """Opens a view by its address, in a tab that has followed the printed link."""
    context, faults = await browser.new_context(), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    context.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))

    async def visit(view="", server=(), **parameters):
        api, page = serve(noor, **dict(server)), await context.new_page()
        await page.goto(f"{api.base_url}/#token={api.token}")
        await expect(page.locator(".user-row").first).to_be_visible()
        if view:
            await page.goto(f"{api.base_url}/#/{view}?{urlencode({'user': 'noor'} | parameters)}")
        return page

    yield visit
    await context.close()
    assert not faults


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def contents(memory, session_id):
    return [each.content for each in memory.history(user_id="noor", session_id=session_id)]


async def test_by_keyboard_from_a_user_to_where_an_excerpt_was_said(visit):
    page = await visit()
    assert "token" not in page.url
    await page.keyboard.type("NOO\n")
    await expect(page.locator(".profile")).to_contain_text("hazelnuts")
    await page.keyboard.press("j")
    await page.keyboard.press("Enter")
    await expect(page.locator(".message.tool").first).to_contain_text("order(")
    await page.locator(".given button").first.press("Enter")
    await expect(page.locator("dialog pre")).to_contain_text("<memory>")
    await page.locator("dialog a", has_text="flat white").first.press("Enter")
    await expect(page.locator(".target mark")).to_contain_text("flat white")

    tab = await page.context.new_page()  # which gets the token from the first
    await tab.goto(page.url)
    await expect(tab.locator(".target mark")).to_contain_text("flat white")


async def test_it_asks_for_a_token(browser, noor, serve):
    api, page = serve(noor), await browser.new_page()
    await page.goto(f"{api.base_url}/#/session?user=noor&session=present")
    await page.get_by_label("Token").fill("wrong")
    await button(page, "Open").click()
    await expect(page.get_by_role("alert")).to_contain_text("refused")
    await page.get_by_label("Token").fill(api.token)
    await button(page, "Open").click()
    await expect(page.locator(".message", has_text="Abandoned branch")).to_contain_text("bird hide")
    await page.close()


async def test_a_query_shows_the_exact_block(visit, noor):
    query = "Order my usual coffee."
    page = await visit("query")
    await page.get_by_label("Ask as this user would").fill(query)
    await page.get_by_label("Floor").press("ArrowRight")
    await page.get_by_label("Budget").fill("2")  # the third stop
    context = noor.recall(query, user_id="noor", max_tokens=150, min_score=0, record_use=False)
    for _ in range(2):
        await expect(page.locator(".usage")).to_have_text(f"{context.tokens} of 150 tokens")
        assert await page.locator("pre").text_content() == context.text
        await expect(page.locator(".signals dd").first).to_be_visible()
        await page.reload()


async def test_pages_the_timeline_and_a_query_as_of_then(visit, noor):
    notes = [{"role": "user", "content": f"Kayak note {n}.", "created_at": f"2025-06-01T09:{n:02}"} for n in range(60)]
    notes[50]["content"] = "Where did I leave the paddle of my kayak?"
    noor.add(notes, user_id="noor", session_id="long")
    page = await visit("user")
    await page.locator(".bars button").first.click()
    await expect(page.locator(".session-row")).to_have_count(1)
    await page.locator(".session-row").click()
    await button(page, "Next").first.click()
    await expect(page.locator(".message")).to_have_count(10)
    await button(page, "Try as a query").first.click()
    await expect(page.locator("pre")).to_contain_text("Kayak note")
    assert "paddle" not in await page.locator("pre").text_content()
    await button(page, "Ask as of now").click()
    await expect(page.locator("pre")).to_contain_text("paddle")
    for _ in range(3):
        await page.go_back()
    await expect(page.locator(".session-row")).to_have_count(1)


async def test_a_secret_is_masked_and_an_edit_keeps_it(visit, noor):
    page = await visit("session", session="catalogue")
    await expect(page.locator(".mask")).to_be_visible()
    assert PASSWORD not in await page.content()
    await button(page, "Reveal 1 secret").click()
    await expect(page.locator(".chat")).to_contain_text(PASSWORD)
    await button(page, "Mask 1 secret").click()
    [before, *_] = contents(noor, "catalogue")
    await button(page, "Reveal and edit").click()
    await page.get_by_label("Text").press("Control+End")
    await page.keyboard.type(" today")
    await page.keyboard.press("Control+Enter")
    await expect(page.locator(".badge", has_text="Edited")).to_be_visible()
    assert contents(noor, "catalogue")[0] == f"{before} today"


async def test_restore_pin_and_forget(visit, noor):
    page = await visit("session", session="catalogue")
    last = page.locator(".message").last
    await button(last, "Restore").click()
    await expect(last).not_to_contain_text("Archived")
    await button(last, "Pin").click()
    await button(page, "Save").click()
    await expect(last).to_contain_text("Pinned in every context")
    assert "CSV" in noor.profile(user_id="noor").text

    await button(last, "Forget").click()
    await expect(page.locator(".going li")).to_have_count(2)
    await page.keyboard.press("Enter")  # which cancels
    await button(last, "Forget").click()
    await page.get_by_label("Only this message").check()
    await expect(page.locator(".going li")).to_have_count(1)
    await button(page, "Erase for good").click()
    await expect(page.locator(".message")).to_have_count(3)

    await button(page, "Forget session").click()
    await button(page, "Erase for good").click()
    await expect(page.locator(".figures")).to_be_visible()
    assert not contents(noor, "catalogue") and contents(noor, "coffee")

    async with page.expect_download() as download:
        await button(page, "Export").click()
    assert Path(await (await download.value).path()).read_text("utf-8") == "".join(export_lines(noor, user_id="noor"))

    await button(page, "Forget user").click()
    await page.get_by_label("To confirm").fill("no")
    await button(page, "Erase for good").click()
    await expect(page.get_by_role("alert")).to_contain_text("not this user's id")
    await page.get_by_label("To confirm").fill("noor")
    await button(page, "Erase for good").click()
    await expect(page.locator(".user-row")).to_have_count(1)
    assert noor.users() == ["made-up-tomas"]


async def test_markup_stays_text_and_fits_a_narrow_screen(visit, noor):
    markup = f"<img src=x onerror=alert(1)></p><b>kayak</b> &amp; #?/..%20{'w' * 200}"
    noor.add(
        [{"role": markup, "name": markup, "id": markup, "content": markup}],
        user_id=markup,
        session_id=markup,
        agent_id=markup,
    )
    noor.pin(user_id=markup, message_ids=[markup], always=True)
    page = await visit()
    await page.set_viewport_size({"width": 360, "height": 700})

    async def shows(selector):
        await expect(page.locator(selector).first).to_contain_text(markup)
        assert await page.locator("main :is(img, b)").count() == 0
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), selector

    await shows(".user-row")
    await page.locator(".user-row").first.click()
    await shows(".profile .quote")
    await page.get_by_role("link", name="Try a query").click()
    await page.get_by_label("Ask as this user would").fill(markup)
    await shows(".hit")
    await page.locator(".quote").first.click()
    await shows(".bubble")


async def test_read_only_offers_no_change(visit):
    page = await visit("session", {"read_only": True}, session="coffee")
    await expect(page.locator(".message").first).to_be_visible()
    assert [await button(page, name).count() for name in ("Edit", "Pin", "Forget", "Forget session")] == [0] * 4
