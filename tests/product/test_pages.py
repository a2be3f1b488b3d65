"""The pages, in a browser."""

import shutil

import pytest
import torch
from playwright.sync_api import sync_playwright

import bugfool
from bugfool.figures.pages import embedded_sound, write_page
from tests.product.commands import rows
from tests.toys import SeesHalves, halves

pytestmark = pytest.mark.slow

LONG = "a_name_without_any_space_to_break_it_at_" * 2


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def pages(sticker, tmp_path_factory):
    """Two audits and their comparison, with long names wherever a user gives one."""
    base, labels = tmp_path_factory.mktemp("pages"), [LONG, "=right <b>"]
    for side, label in enumerate(labels):
        (folder := base / LONG / label).mkdir(parents=True)
        (folder / f"{LONG}.txt").touch()
        for contrast in (1, 10, 120):
            halves(side, contrast).save(folder / f"{LONG}{contrast}.png")
    classifier = bugfool.ImageClassifier(SeesHalves(), 16, labels=labels, name=LONG)
    audits = {base / f"{LONG}-1": None, base / "defended": "jpeg"}
    for out, defence in audits.items():
        options = {"sizes": "25%,40%,50%", "max_passes": 40, "disguise": sticker, "defence": defence}
        bugfool.audit(classifier, base / LONG, out, **options)
    bugfool.compare(list(audits), base / "comparison.html")
    return {"audit": base / f"{LONG}-1/report.html", "comparison": base / "comparison.html"}


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("name", ["audit", "comparison"])
def test_a_page_is_self_contained_and_nothing_lies_off_its_side(browser, pages, name, width):
    page, requests = browser.new_page(viewport={"width": width, "height": 720}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(pages[name].as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.locator("#verdict").bounding_box()["y"] < 400 and not page.locator("b").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")


def test_each_ring_is_centred_on_its_patch(browser, pages):
    (page := browser.new_page()).goto(pages["audit"].as_uri())
    table, pairs = rows(pages["audit"].with_name("pictures.csv")), page.locator(".pair").all()
    assert len(pairs) >= 4
    for pair in pairs:
        picture, ring = (pair.locator(f".marked {tag}").bounding_box() for tag in ("img", "i"))
        centre = [16 * (ring[at] + ring["width"] / 2 - picture[at]) / picture["width"] for at in "xy"]
        own = (row for row in table if row["example"] and row["file"].lstrip("'") in pair.inner_text())
        assert any(centre == pytest.approx([float(row["x"]), float(row["y"])], abs=0.2) for row in own)


def test_the_listening_test_keeps_answers_on_a_reload_and_takes_no_blank(browser, tmp_path):
    sound = embedded_sound(torch.zeros(160, dtype=torch.int16))
    write_page(file := tmp_path / "index.html", "listening.html.j2", clips=[(n, sound) for n in "abcd"])
    page, downloads = browser.new_page(), []
    page.on("download", lambda download: downloads.append(download))
    page.goto(file.as_uri())

    def shown():
        return [(i.get_attribute("data-clip"), i.locator("[name=heard]").input_value()) for i in items.all()]

    items = page.locator("li")
    for clip in "abc":
        page.fill(f"[data-clip={clip}] [name=heard]", f"word {clip}")
    before = shown()
    page.reload()
    assert shown() == before
    for blank in ("", "  "):
        page.fill("[data-clip=d] [name=heard]", blank)
        page.click("button")
    page.fill("[data-clip=d] [name=heard]", "word d")
    with page.expect_download():
        page.click("button")
    [download] = downloads
    assert {row["clip"]: row["heard"] for row in rows(download.path())} == {n: f"word {n}" for n in "abcd"}
    page.reload()
    assert not any(heard for _, heard in shown())
