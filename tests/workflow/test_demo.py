"""The default command, as a newcomer runs it, and its pages in a real browser."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.workflow.checkout import SNAKEMAKE, Checkout

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    checkout = Checkout.create(tmp_path_factory.mktemp("demo") / "bugfool", {})
    assert "Scale: demo" in checkout.run(*SNAKEMAKE)
    return checkout


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


def test_the_demo_draws_every_figure_once(demo):
    figures = demo.path / "results/demo/figures"
    for number in range(1, 12):
        assert {path.suffix for path in figures.glob(f"fig{number:02}_*")} == {".png", ".pdf", ".csv"}
    attacks = pd.read_csv(demo.path / "results/demo/tables/attacks.csv")
    assert set(attacks[attacks.solved].experiment) == {"light", "road_signs", "audio"}
    assert (attacks.examples == 0).mean() <= 0.25
    assert set(attacks[attacks.solved].method) == {"fast", "paper"}
    assert attacks[attacks.examples > 0].natural_share.notna().all()
    assert "Nothing to be done" in demo.run(*SNAKEMAKE)


def test_the_report_is_self_contained_and_claims_nothing(demo, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((demo.path / "results/demo/report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(list(demo.path.glob("results/demo/figures/*.png"))) and min(widths) > 0
    page.wait_for_function("[...document.querySelectorAll('audio')].every(audio => audio.duration === 1)")
    assert (
        page.locator("audio").count() >= 4
        and page.locator(
            "[data-text$=reproduced], [data-text$=replicated], [data-text$='reduced scale']"
        ).count()
        == 0
    )
    assert "listening test was not run" in page.inner_text("body") and "stand-in data" in page.inner_text(
        ".note"
    )


def test_the_report_opens_with_its_answer_and_keeps_each_verdict_in_view(demo, page):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto((demo.path / "results/demo/report.html").as_uri())
    assert "none of the paper's" in page.inner_text("#answer")
    assert sum(page.locator("#answer").bounding_box()[key] for key in ("y", "height")) < 667
    for claim in page.locator(".claim").all():
        assert page.locator(f"{claim.locator('a').get_attribute('href')} img").count() == 1
        assert claim.locator(".verdict").count() == (1 if "MNIST" in claim.inner_text() else 2)
    for media, width in (("screen", 375), ("print", 700)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 667})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_an_audits_report_is_self_contained_and_fits_a_phone(demo, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto((demo.path / "results/demo/analysis/audit/patchcleanser/report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert "fooled the model" in page.inner_text("#verdict") and "Certified" in page.inner_text("body")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert len(pd.read_csv(demo.path / "results/demo/tables/defences.csv")) == 5


def test_the_listening_page_saves_answers_that_the_summary_reads(demo, page):
    clips = pd.read_csv(demo.path / "results/demo/listening/clips.csv").set_index("clip")
    page.goto((demo.path / "results/demo/listening/index.html").as_uri())
    page.wait_for_function("[...document.querySelectorAll('audio')].every(audio => audio.duration === 1)")
    for item in page.locator("li").all():
        clip = clips.loc[item.get_attribute("data-clip")]
        item.locator("[name=heard]").fill(clip.word.upper())
        item.locator("[name=abnormal]").fill("" if clip.kind == "clean" else '=a "bird", <b>é')
    with page.expect_download() as download:
        page.click("button")
    download.value.save_as(answers := demo.path / "answers/demo" / download.value.suggested_filename)
    assert "'=a" in answers.read_text("utf-8")

    assert demo.planned().keys() == {"listening_summary", "tables", "page"}
    demo.run(*SNAKEMAKE, "--until", "listening_summary")
    summary = pd.read_csv(demo.path / "results/demo/analysis/listening/table.csv").set_index("kind")
    assert summary.heard_original.sum() == len(clips)
    assert (summary.mentioned_birds["clean"], summary.mentioned_birds["fast"]) == (0, 2)
