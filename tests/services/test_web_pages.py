"""The pages in a real browser."""

import json
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from podreduce.model.status import JobPhase, StepStatus, TaskCounts
from podreduce_operator.monitor.pages import job_page
from podreduce_operator.monitor.server import Jobs, serving
from podreduce_operator.monitor.view import read_history
from tests.monitor.samples import HOSTILE, ended, history_of, hostile_job, job
from tests.testbed.browser import open_page

PHONE, DESKTOP = {"width": 390, "height": 700}, {"width": 1240, "height": 700}


@pytest.fixture(scope="module")
def browser_page():
    expect.set_options(timeout=60_000)  # Only a failing test waits for that long.
    with open_page() as page:
        page.clock.install()
        yield page


@pytest.fixture
def page(browser_page):
    browser_page.set_viewport_size(DESKTOP)
    browser_page.emulate_media(color_scheme="light")
    browser_page.mouse.move(0, 0)
    return browser_page


def refresh(page):
    page.clock.fast_forward(1500)


def change(view, **status):
    view.status = view.status.model_copy(update=status)


def chain_of_steps(**fields):
    steps = [StepStatus(name=f"step{n}", after=[n - 1][:n], inputs=["/in"][n:]) for n in range(9)]
    return job(phase=JobPhase.RUNNING, steps=steps, **fields)


def test_a_jobs_text_stays_text(page):
    with serving(Jobs(hostile_job())) as url:
        page.goto(url)
        expect(page.locator("#jobs")).to_contain_text(HOSTILE)
        page.get_by_role("link", name="hostile").click()

        sections = "failure findings step-0 timeline nodes datanodes counters errors"
        for section in sections.split():
            expect(page.locator(f"#{section}")).to_contain_text(HOSTILE)
        expect(page.locator("img, main script")).to_have_count(0)


def test_a_live_page_advances_and_keeps_the_readers_place(page):
    history = history_of([ended(0, error="the mapper raised KeyError", log="last words", step=0)])
    view = chain_of_steps(history=history, message="Mapping now", maps=TaskCounts(total=9))
    with serving(Jobs(view)) as url:
        page.goto(f"{url}/jobs/team/job")
        page.locator("#errors summary").press("Enter")
        page.locator("#graph").evaluate("graph => graph.scrollLeft = 300")
        page.locator("#step-1 summary").focus()
        page.locator(".subtitle").evaluate(
            """({firstChild: text}) => {
                const start = text.data.indexOf("now");
                getSelection().setBaseAndExtent(text, start, text, start + 3);
            }"""
        )
        page.locator("#step-5 summary").hover()
        place = page.locator("#step-5").bounding_box()["y"]

        change(view, maps=TaskCounts(total=9, succeeded=5), message="Reducing now", warnings=["Hm"])
        refresh(page)

        expect(page.locator("#maps")).to_contain_text("5 / 9")
        expect(page.locator(".subtitle")).to_contain_text("Reducing now")
        expect(page.locator("#findings")).to_contain_text("Hm")
        expect(page.get_by_text("last words")).to_be_visible()
        expect(page.locator("#step-1 summary")).to_be_focused()
        assert page.evaluate("getSelection().toString()") == "now"
        assert page.locator("#graph").evaluate("graph => graph.scrollLeft") == 300
        assert page.locator("#step-5").bounding_box()["y"] == pytest.approx(place, abs=1)
        page.set_viewport_size(PHONE)
    refresh(page)
    expect(page.get_by_text("No contact")).to_be_in_viewport(ratio=1)


def test_rows_stay_under_the_pointer_and_a_search_stays_typed(page):
    jobs = Jobs(job("first"), job("second"))
    with serving(jobs) as url:
        page.goto(url)
        page.get_by_label("Search").fill("thi")
        page.get_by_role("link", name="second").hover()
        jobs.views += (job("third"),)
        refresh(page)
        names = page.locator("#jobs td.text > a")
        expect(names).to_have_text(["second", "first", "third"])

        page.mouse.move(0, 0)
        refresh(page)
        expect(names).to_have_text(["third", "second", "first"])
        page.keyboard.press("Enter")
        expect(page).to_have_url(f"{url}/?q=thi&namespace=")
        expect(names).to_have_text(["third"])


def test_a_finished_jobs_page_notices_that_it_is_deleted_and_replaced(page):
    jobs = Jobs(job(phase=JobPhase.SUCCEEDED))
    with serving(jobs) as url:
        page.goto(f"{url}/jobs/team/job")
        jobs.views = ()
        refresh(page)
        expect(page.locator("main")).to_contain_text("may have been deleted")

        jobs.views = (chain_of_steps(),)
        jobs.views[0].uid = "another"
        refresh(page)
        expect(page.locator("h1")).to_contain_text("Running")
        expect(page.get_by_text("was replaced")).to_be_in_viewport()


@pytest.mark.parametrize(("scheme", "size"), [("light", DESKTOP), ("dark", PHONE)])
def test_the_pages_meet_wcag_aa_and_fit_the_screen(page, scheme, size):
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=scheme)
    others = [job(f"nightly-sessions-{phase.lower()}", phase=phase) for phase in JobPhase]
    rules = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]}
    with serving(Jobs(hostile_job(), *others)) as url:
        for path in ("/jobs/team/hostile#inside-0", "/"):
            page.goto(url + path)

            results = Axe().run(page, options=rules)

            assert not results.violations_count, results.generate_report()
            assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
        assert page.get_by_role("link", name="sessions-running").bounding_box()["height"] < 25


def test_a_history_of_the_first_release_opens_whole(page, tmp_path):
    document = json.loads((Path(__file__).parent.parent / "monitor/first_release.json").read_text())
    (tmp_path / "job.html").write_bytes(job_page(read_history(document)))

    page.goto((tmp_path / "job.html").as_uri())

    expect(page.locator(".bar")).to_have_count(document["attempts"])
    expect(page.locator("#partitions rect")).to_have_count(4)
    expect(page.locator("#counters")).to_contain_text("lines")
    expect(page.locator("#errors")).to_contain_text("only once")


def test_a_file_stands_alone_and_draws_attempts_to_scale(page, tmp_path):
    attempts = [ended(0, seconds=1), ended(1, start=1, seconds=3), ended(2, worker=1, error="no")]
    view = job(history=history_of(attempts), phase=JobPhase.SUCCEEDED)
    file = tmp_path / "job.html"
    file.write_bytes(job_page(view))

    page.goto(file.as_uri())

    assert page.evaluate("performance.getEntriesByType('resource')") == []
    short, long, failed = page.locator(".bar").all()
    width = "bar => bar.getBBox().width"
    assert long.evaluate(width) == pytest.approx(3 * short.evaluate(width), rel=0.01)
    assert short.bounding_box()["y"] == long.bounding_box()["y"] < failed.bounding_box()["y"]
    expect(failed).to_have_css("fill", "rgb(184, 31, 53)")
