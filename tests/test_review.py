import re
import threading

import numpy as np
import pytest
from playwright.sync_api import expect
from support import dvc, free_port, stages_run, started
from werkzeug.serving import make_server

from faceguise.faces.store import FaceSet
from faceguise.filtering.verdicts import KEPT, NO_EDIT, WRONG_PERSON, Verdicts
from faceguise.review.screens import SCREEN, Screens
from faceguise.review.server import review_app
from faceguise.workspace.layout import Workspace
from faceguise.workspace.results import filtered_pool, pools_by_arm


@pytest.fixture
def pool(finished):
    return filtered_pool(Workspace(finished), "overlay")


@pytest.fixture
def verdicts(tmp_path):
    return Verdicts(tmp_path, "overlay")


@pytest.fixture
def open_page(pool, faces, verdicts, browser):
    """Opens a tab on a server of this test's own."""
    server = make_server("127.0.0.1", 0, review_app("overlay", pool, faces, verdicts), threaded=True)
    threading.Thread(target=server.serve_forever).start()

    def opened(width=1366, height=650):
        page = browser.new_page(viewport={"width": width, "height": height})
        page.goto(f"http://127.0.0.1:{server.port}/")
        expect(page.locator(".tile")).to_have_count(SCREEN)
        return page

    yield opened
    server.shutdown()


def reviewed(page, count):
    expect(page.locator("#progress")).to_have_text(re.compile(f"^{count} of "))


def press(page, key, then_at):
    page.keyboard.press(key)
    expect(page.locator(".tile").nth(then_at)).to_have_class(re.compile("current"))


def test_keys_accept_reject_and_undo_and_verdicts_survive_a_restart(workspace, browser):
    page = browser.new_page()
    for presses, counts in ((["a", "r", "ArrowRight", "u"], [0, 1, 2, 3, 2]), (["a"], [2, 3])):
        with started("faceguise", "review", "overlay", "--port", port := free_port(), port=port, cwd=workspace):
            page.goto(f"http://127.0.0.1:{port}/")
            for key, count in zip([*presses, "Shift"], counts, strict=True):
                reviewed(page, count)
                page.keyboard.press(key)
            expect(page.locator("aside")).to_contain_text(re.compile("Review overlay.*The filter.*the variant", re.S))
            assert page.evaluate("document.getElementById('result').naturalWidth") == 32
    assert list(Verdicts(workspace / "review", "overlay").read().values()) == [True, False, True]
    assert len(pools_by_arm(Workspace(workspace), "overlay")["overlay-reviewed"]) == 2


def test_one_verdict_is_changed_and_one_skipped_and_the_later_ones_stay(open_page, verdicts):
    page = open_page()
    for key, place in zip("asaabbbbr", [1, 2, 3, 4, 3, 2, 1, 0, 1], strict=True):
        press(page, key, place)
    assert list(verdicts.read().values()) == [True, True, False]
    assert page.locator(".tile .verdict").all_inner_texts()[:4] == ["Bad", "", "Good", "Good"]


def test_only_the_bad_ones_need_a_click_and_a_screen_holds_twenty_or_more(open_page, verdicts, pool):
    page, total, screens = open_page(), pool.table.id.nunique(), 0
    while (done := len(verdicts.read())) < total:
        expect(page.locator("#screen")).to_contain_text(f"{(screens := screens + 1)} of")
        page.locator(".tile").last.click()
        reviewed(page, done + 1)
        page.locator("#rest").click()
        reviewed(page, min(done + SCREEN, total))
        assert screens > 1 or "min left" in page.inner_text("#progress")
    assert 1 < screens <= total / 20 and sum(verdicts.read().values()) == total - screens
    expect(page.locator("#screen")).to_contain_text("1 of")
    page.keyboard.press("u")
    reviewed(page, (screens - 1) * SCREEN + 1)


def test_quick_clicks_on_tiles_are_all_saved(open_page, verdicts):
    page = open_page()
    page.evaluate("[...document.querySelectorAll('.tile')].slice(0, 5).forEach((tile) => tile.click())")
    reviewed(page, 5)
    assert not any(verdicts.read().values())


@pytest.mark.parametrize(("button", "judged"), [("#accept", 1), ("#rest", SCREEN)])
def test_a_double_click_space_and_a_held_key_judge_nothing_unseen(button, judged, open_page, verdicts):
    page = open_page()
    page.locator(button).dblclick(delay=400)
    page.keyboard.press("Space")
    expect(page.locator(".tile").nth(judged % SCREEN)).to_have_class(re.compile("current"))
    expect(page.locator("#screen")).to_contain_text(f"{1 + judged // SCREEN} of")
    page.wait_for_timeout(400)
    assert len(verdicts.read()) == judged
    page.locator(button).focus()
    for _ in range(4):
        page.keyboard.down("Enter")
        page.wait_for_timeout(300)
    reviewed(page, 2 * judged)


@pytest.mark.parametrize("button", ["#accept", "#rest"])
def test_a_stale_tab_turns_no_reject_into_an_accept(button, open_page, verdicts):
    first, stale = open_page(), open_page()
    press(first, "r", 1)
    (rejected,) = verdicts.read()
    stale.locator(button).click()
    expect(stale.get_by_role("alert")).to_contain_text("Another tab")
    expect(stale.locator(".tile").first).to_have_class(re.compile("rejected"))
    assert verdicts.read()[rejected] is False


def test_a_laptop_needs_no_scrolling_and_a_phone_none_sideways(open_page):
    laptop, phone = open_page(), open_page(390, 700)
    assert laptop.evaluate("document.documentElement.scrollHeight") <= 650
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(page.locator(".tile .result").first.bounding_box()["width"] > 85 for page in (laptop, phone))


def test_doubtful_images_come_first_with_the_filters_reason(pool):
    some = pool[:4].assign(verdict=[KEPT, KEPT, WRONG_PERSON, NO_EDIT], identity=[0.9, 0.4, 0.45, np.nan])
    images = Screens(some).around(None, {})["images"]
    assert [image["id"] for image in images] == list(some.table.id[::-1])
    assert "rejected it: no edit" in images[0]["filter"] and "40% sure" in images[2]["filter"]


def test_a_pool_can_be_reviewed_before_it_is_filtered(finished):
    images = Screens(FaceSet.open(finished / "work/pools/overlay")).around(None, {})["images"]
    assert {(image["filter"], image["doubtful"]) for image in images} == {("The filter has not run yet.", False)}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://other.example"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "other.example"}, 400),
    ],
)
def test_other_sites_are_refused(headers, status, pool, faces, verdicts):
    client, image = review_app("overlay", pool, faces, verdicts).test_client(), pool.table.id[0]
    request = {"at": 0, "changes": [{"id": image, "was": None, "accepted": True}]}
    assert client.get(f"/images/{image}", headers=headers).status_code == status
    assert client.post("/verdicts", json=request, headers=headers).status_code == status
    assert bool(verdicts.read()) == (status == 200)


@pytest.mark.slow
def test_verdicts_feed_an_arm_and_survive_the_run(workspace):
    verdicts = Verdicts(workspace / "review", "overlay")
    verdicts.update(dict.fromkeys(FaceSet.open(workspace / "work/pools/overlay").table.id[-30:], True))
    assert {stage for stage in stages_run(dvc("repro", cwd=workspace)) if "@" in stage} == {"recognise@overlay"}
    report = (workspace / "reports/index.html").read_text()
    assert "overlay-reviewed" in report and "You reviewed 30, and accepted 30" in report and len(verdicts.read()) == 30
