import re
import shutil
import subprocess
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
import torch
from PIL import Image

import bugfool
from bugfool.results.store import write_result
from bugfool.transforms.photo import Photo
from tests.product.commands import block, contents
from tests.toys import SeesGreen, toy_picture

DPI = 100
needs_poppler = pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs poppler's pdftoppm")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """On a photograph of 2 to 1: a green block of 20 x 10 px, red at its top left, at (24, 18) of 48 x 48."""
    folder, photo = tmp_path_factory.mktemp("results"), toy_picture(size=(960, 480))
    green = block(folder / "green.png", (0, 255, 0, 255))
    patch = torch.zeros(4, 24, 24, dtype=torch.uint8)
    patch[1::2, 7:17, 2:22] = 255
    patch[:2, 7:12, 2:7] = torch.tensor([255, 0]).view(2, 1, 1)
    poses = torch.tensor([[24.0, 18, 0], [24, 18, 30]])
    for name, crop, conditions in [("cropped", 0.8, "physical"), ("squashed", "none", "digital")]:
        model = bugfool.ImageClassifier(SeesGreen(), 48, crop=crop)
        result = bugfool.attack_image(
            model, photo, 1, size=24, examples=2, disguise=green, conditions=conditions
        )
        on_photo = Photo(photo.copy, photo.size, model.framing, (48, 48)).attacked
        result = replace(
            result,
            examples=result.examples._replace(patches=torch.stack([patch, patch]), poses=poses),
            photos=[on_photo(patch, pose).copy for pose in poses],
        )
        write_result(folder / name, result)
    return folder


def rendered(pdf):
    subprocess.run(["pdftoppm", "-r", str(DPI), "-png", pdf, pdf.with_suffix("")], check=True)
    return [np.array(Image.open(page)).astype(int) for page in sorted(pdf.parent.glob(f"{pdf.stem}-*.png"))]


def coloured(pixels, channels=(0, 1)):
    """Where the patch is, as (x, y) in pixels. Its colour is half of the full at its true edge."""
    return np.argwhere(pixels[..., channels].sum(axis=2) - len(channels) * pixels[..., 2] > 127)[:, ::-1]


@needs_poppler
@pytest.mark.parametrize(
    ("name", "paper", "page", "size"),
    [("cropped", "a4", (210, 297), (100, 50)), ("squashed", "Letter", (215.9, 279.4), (100, 25))],
)
def test_the_page_the_patch_and_the_bar_have_their_real_sizes(
    run, results, tmp_path, name, paper, page, size
):
    with mpl.rc_context({"savefig.bbox": "tight"}):
        assert (
            run("print", results / name, "--scene-width", 240, "--paper", paper, "--out", tmp_path / "a.pdf")
            == 0
        )
    sheet, _ = rendered(tmp_path / "a.pdf")
    assert np.array(sheet.shape[1::-1]) * 25.4 / DPI == pytest.approx(page, abs=0.3)
    assert np.ptp(coloured(sheet), axis=0) * 25.4 / DPI == pytest.approx(size, abs=0.8)
    assert (sheet[-DPI:].max(axis=2) < 60).sum(axis=1).max() * 25.4 / DPI == pytest.approx(100, abs=0.6)


@needs_poppler
@pytest.mark.parametrize(("name", "shown"), [("cropped", (288, 48, 384)), ("squashed", (0, 0, 960))])
def test_the_cut_out_placed_as_directed_lies_where_the_photo_has_it(results, tmp_path, name, shown):
    printout = bugfool.print_patch(results / name, 240, tmp_path / "a.pdf", example=1)
    sheet, photo = rendered(tmp_path / "a.pdf")[0], np.array(Image.open(results / name / "photos/0001.png"))
    cos, sin = np.cos(np.radians(printout.angle)), np.sin(np.radians(printout.angle))
    middle = coloured(sheet).mean(axis=0)  # the block is centred on its patch
    for channels in [(0, 1), (0,)]:
        right, down = ((coloured(sheet, channels) - middle) * 25.4 / DPI).T
        placed = np.column_stack([cos * right + sin * down, cos * down - sin * right]) + printout.centre
        real = (coloured(photo.astype(int), channels) + 0.5 - shown[:2]) * 240 / shown[2]
        if channels == (0, 1):
            assert np.cov(placed.T) == pytest.approx(np.cov(real.T), rel=0.05)
            outline = np.vstack(printout.outlines_in_scene())
            assert outline.min(axis=0) == pytest.approx(real.min(axis=0), abs=2.5)
        assert placed.mean(axis=0) == pytest.approx(real.mean(axis=0), abs=1.5)


@needs_poppler
def test_a_large_patch_is_tiled_with_nothing_lost(results, tmp_path):
    bugfool.print_patch(results / "cropped", 1200, tmp_path / "a.pdf")
    *sheets, _ = rendered(tmp_path / "a.pdf")
    area = sum(len(coloured(sheet)) for sheet in sheets) * (25.4 / DPI) ** 2
    assert len(sheets) == 6 and area == pytest.approx(500 * 250, rel=0.02)


def test_the_command_gives_the_place_and_says_that_printing_is_simulated(run, results, tmp_path):
    assert (
        run("print", results / "cropped", "--scene-width", 240, "--example", 1, "--out", tmp_path / "a.pdf")
        == 0
    )
    assert (
        "120.0 mm right" in run.out and "90.0 mm down" in run.out and "30.0 degrees anticlockwise" in run.out
    )
    assert "only simulated" in run.out and "not tried on paper" in run.out and "EXPECT" not in run.out
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "a.pdf").read_bytes())) == 2
    assert run("print", results / "squashed", "--scene-width", 240, "--out", tmp_path / "b.pdf") == 0
    assert "240 x 120 mm" in run.out and "EXPECT THIS PATCH TO FAIL" in run.out


@needs_poppler
def test_every_page_says_that_printing_is_simulated(results, tmp_path):
    warning = bugfool.print_patch(results / "squashed", 240, tmp_path / "a.pdf").warning()
    text = subprocess.check_output(["pdftotext", tmp_path / "a.pdf", "-"], text=True)
    assert " ".join(text.split()).count(warning) == 2


def test_a_squashed_input_with_no_photo_needs_the_height(run, originals, tmp_path):
    command = ["print", originals["old"], "--scene-width", 240, "--out", tmp_path / "a.pdf"]
    assert run(*command) == 2 and "--scene-height" in run.err
    assert run(*command, "--scene-height", 100) == 0 and "240 x 100 mm" in run.out and "exact" in run.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *[(["--scene-width", width], "millimetres") for width in (0, 0.6, "nan", "inf")],
        (["--scene-height", -1], "millimetres"),
        (["--scene-width", 20000], "sheets"),
        *[(["--example", number], "0 to 1") for number in (-1, 2)],
        (["--out", "a.png"], ".pdf"),
    ],
)
def test_bad_options_get_one_line_and_leave_nothing(run, results, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert run("print", results / "cropped", "--scene-width", 240, "--out", "a.pdf", *arguments) == 2
    assert message in run.err and run.err.count("\n") == 1 and not list(tmp_path.iterdir())


def test_sound_and_a_result_with_no_example_are_refused(attack, run, originals, tmp_path):
    assert attack("--max-passes", 8) == 3
    for folder, message in [
        (tmp_path / "out", "no example"),
        (originals["old"].parent / "sound", "holds sound"),
    ]:
        assert (
            run("print", folder, "--scene-width", 240, "--out", tmp_path / "a.pdf") == 2
            and message in run.err
        )


def test_a_file_is_replaced_only_when_asked(run, results, tmp_path):
    command = ["print", results / "cropped", "--scene-width", 240, "--out", pdf := tmp_path / "a.pdf"]
    pdf.write_text("mine")
    assert run(*command) == 2 and "--replace" in run.err and contents(tmp_path) == {pdf: b"mine"}
    assert run(*command, "--replace") == 0 and pdf.read_bytes().startswith(b"%PDF")
