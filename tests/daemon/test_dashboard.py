"""The dashboard in headless Chromium, against real daemons on loopback."""

import asyncio
import contextlib
import itertools
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest

from coterie.api.store import Coterie
from coterie.daemon.dashboard import RecentMap

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

PATIENCE_MS = 300_000  # a first run compiles
HTML_ID = '<img src="x" onerror="document.title=1">/?#%&+é'
HTML_TITLE = "</bdi><script>document.title=2</script><b>Cafe</b>"
EVENTS = [
    ("friend", "ann", HTML_ID),
    ("friend", HTML_ID, "cat"),
    ("friend", "cat", "w" * 200),
    ("item", "cafe", HTML_TITLE),
    ("rate", HTML_ID, "cafe", 5),
    ("rate", "cat", "<i>park</i>", 5),
]


@contextlib.contextmanager
def daemon(*arguments, port=0, **environment):
    command = [sys.executable, "-m", "coterie", *arguments, "--port", str(port)]
    environment = os.environ | {"COTERIE_API_KEY": ""} | environment
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


@pytest.fixture
def page(browser):
    """A page that must end with no script error and no breach of its policy."""
    problems = []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", problems.append)
        page.on("console", lambda x: "Failed to load" in x.text or problems.append(x.text))
        yield page
    assert problems == []


@pytest.fixture(scope="module")
def url(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    with Coterie.open(folder) as store:
        store.ingest(EVENTS, refresh=False)
    with daemon("serve", folder, "--no-refresh") as url:
        yield url


def look_up(page, user):
    page.get_by_label("User id").fill(user)
    page.keyboard.press("Enter")
    expect(page.locator("#user h2")).to_have_text(user)


def test_html_in_ids_and_titles_stays_text(page, url):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    policy = page.goto(url).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    expect(page.locator("#partition")).to_contain_text(HTML_TITLE)
    look_up(page, "ann")
    pick, person = (page.locator("#user ol").nth(x).locator("li").first for x in (0, 1))
    expect(pick).to_have_text(f"{HTML_TITLE}liked by {HTML_ID} (friend)")
    expect(person).to_have_text(f"catthrough {HTML_ID}")

    pick.get_by_role("button").click()
    expect(page.locator("#user h2")).to_have_text(HTML_ID)
    page.reload()
    expect(page.locator("#user")).to_contain_text("2 links · 1 rated")
    expect(page.locator("#user")).to_contain_text("<i>park</i>")
    assert page.locator("main img, main script, bdi *").count() == 0
    assert page.title() == "Coterie"
    assert all(request.startswith(url) for request in requests)
    page.go_back()
    expect(page.locator("#user h2")).to_have_text("ann")


@pytest.mark.parametrize(("user", "text"), [("nobody", "No user has this id"), ("..", "Browsers")])
def test_a_lookup_that_finds_nobody_says_why(page, url, user, text):
    page.goto(url)
    look_up(page, user)
    expect(page.locator("#user")).to_contain_text(text)


def test_it_fits_a_phone_in_light_and_dark(page, url):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(url)
    page.locator("#partition").get_by_role("button", name="w" * 200).click()
    expect(page.locator("#user h2")).to_have_text("w" * 200)
    expect(page.locator("#user h2")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    expect(page.locator(".card").last).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".card").last).not_to_have_css("background-color", "rgb(255, 255, 255)")


@pytest.mark.parametrize("path", ["99/members", "x/members", "-1/members"])
def test_an_unknown_partition_has_no_members(url, path):
    reply = httpx.get(f"{url}/api/partitions/{path}", trust_env=False, timeout=PATIENCE_MS / 1000)
    assert reply.status_code == 404


def test_locked_then_empty_then_live_then_offline_and_back(page, tmp_path):
    with daemon("serve", tmp_path, "--no-refresh", COTERIE_API_KEY="sesame") as url:
        assert page.request.get(f"{url}/api/map").status == 401
        page.goto(url)
        page.get_by_label("API key").fill("wrong ✗")
        page.keyboard.press("Enter")
        expect(page.get_by_text("refused that key")).to_be_visible()
        page.get_by_label("API key").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Nobody lives here yet")).to_be_visible()
        page.request.post(f"{url}/api/events", data="friend a b", headers={"X-API-Key": "sesame"})
        expect(page.locator("#rate p")).to_have_text("1 event since the start")
        expect(page.locator("#map circle")).to_be_visible()
    expect(page.locator("#status")).to_have_text("Offline")
    with daemon("serve", tmp_path, "--no-refresh", port=httpx.URL(url).port):
        expect(page.locator("#status")).to_have_text("Live")
        expect(page.locator("#trouble")).to_be_hidden()


def test_a_thousand_partitions_lie_apart_and_can_be_chosen(page, tmp_path):
    groups = [range(start, start + 8) for start in range(0, 8 * 1030, 8)]
    pairs = [pair for group in groups for pair in itertools.pairwise(group)]
    pairs += [(group[0], groups[number // 3][1]) for number, group in enumerate(groups)]
    with Coterie.open(tmp_path, max_cluster_size=8) as store:
        store.ingest([("friend", *pair) for pair in pairs], refresh=False)
        total = len(store.partitions())
    with daemon("serve", tmp_path, "--no-refresh") as url:
        page.goto(url)
        expect(page.locator("#map-title")).to_have_text(
            f"The 1,024 largest of {total:,} partitions"
        )
        expect(page.locator("#map")).to_have_attribute("aria-busy", "false")
        discs = page.locator("#map circle").evaluate_all(
            "all => all.map(x => x.getBoundingClientRect())"
            ".map(x => [x.x + x.width / 2, x.y + x.height / 2, x.width / 2])"
        )
        assert all(
            abs(complex(a[0] - b[0], a[1] - b[1])) > 0.9 * (a[2] + b[2])
            for a, b in itertools.combinations(discs, 2)
        )
        disc = page.locator("#regions g").nth(500)
        disc.click()
        number = disc.get_attribute("data-partition")
        expect(page.locator("#partition h2")).to_have_text(f"Partition {number}")
        for _ in range(3):
            page.get_by_label("Zoom in").click()
        expect(disc.locator(".id")).to_be_in_viewport()


def test_the_served_demo_streams_and_leaves_nothing(page, tmp_path):
    with daemon("demo", "--serve", TMPDIR=str(tmp_path)) as url:
        page.goto(url)
        expect(page.locator("#rate output")).to_have_text(re.compile("^[1-9]"))
        expect(page.locator("#memory output")).to_have_text(re.compile(r"\d [MG]B"))
        expect(page.locator("#user")).to_contain_text("liked by")
    assert list(tmp_path.iterdir()) == []


def test_the_map_waits_for_a_commit_and_for_its_turn(tmp_path, monkeypatch):
    clock, passes, partition_map = SimpleNamespace(now=0), [], Coterie.partition_map

    def one_second_pass(store):
        passes.append(clock.now)
        clock.now += 1
        return partition_map(store)

    async def ask_at(times, store):
        recent = RecentMap(store)
        for clock.now, write in times:
            if write:
                store.add("friend", "ann", clock.now)
            assert len(set(await asyncio.gather(recent.get(), recent.get()))) == 1

    monkeypatch.setattr("coterie.stream.runtime.duty_cycle.compiled_count", lambda: 0)
    monkeypatch.setattr(Coterie, "partition_map", one_second_pass)
    monkeypatch.setattr(
        "coterie.stream.runtime.duty_cycle.time", SimpleNamespace(monotonic=lambda: clock.now)
    )
    times = [(0, True), (10, True), (20, True), (70, False), (500, False)]
    # On a thread, since Playwright keeps a loop running in this one.
    with Coterie.open(tmp_path) as store, ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, ask_at(times, store)).result()
    assert passes == [0, 10, 70]
