import errno
import inspect
import itertools
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pandas as pd
import pytest
import soundfile
import timm
import torch
from PIL import Image
from skimage import data

import bugfool
from bugfool import api
from tests.product.commands import EXACT, TOY, block, contents, edit, link_in_place, record, rows
from tests.toys import LABELS, SeesGreen, hiss, hum, toy_picture


@pytest.mark.slow
def test_saved_examples_fool_plain_timm_and_change_nothing_else(run, tmp_path):
    name, out = "mobilenetv3_small_100.lamb_in1k", tmp_path / "out"
    Image.fromarray(data.chelsea()).save(tmp_path / "cat.jpg")
    assert (
        run(
            "attack",
            tmp_path / "cat.jpg",
            "--target",
            "Cheeseburger",
            "--model",
            name,
            "--examples",
            8,
            *EXACT,
            "--out",
            out,
        )
        == 0
    )

    model, clean = timm.create_model(name, pretrained=True).eval(), np.array(Image.open(out / "input.png"))
    mean, std = (np.array(model.pretrained_cfg[key]) for key in ("mean", "std"))
    assert len(examples := rows(out / "examples.csv")) == 8
    for row in examples:
        pixels = np.array(Image.open(out / row["file"]))
        softmax = model(torch.tensor((pixels / 255 - mean) / std).float().permute(2, 0, 1)[None]).softmax(1)[
            0
        ]
        assert softmax.argmax() == 933 and softmax.max().item() == pytest.approx(
            float(row["confidence"]), abs=1e-3
        )
        down, right = np.nonzero((pixels != clean).any(axis=2))
        offsets = (right + 0.5 - float(row["x"]) - 1j * (down + 0.5 - float(row["y"]))) / np.exp(
            1j * np.radians(float(row["angle"]))
        )
        assert (
            len(offsets) > 1000
            and max(np.abs(offsets.real).max(), np.abs(offsets.imag).max()) <= 96 / 2 + 0.5
        )
    assert len({(out / row["patch"]).read_bytes() for row in examples}) == 8
    assert 0 <= record(out)["natural_share"] <= 1
    assert run("verify", out) == 0 and "JPEG" in run.out


@pytest.mark.slow
def test_photos_keep_the_target_through_plain_jpeg_and_timms_own_transform(run, tmp_path):
    name, out, size = "mobilenetv3_small_100.lamb_in1k", tmp_path / "out", (1804, 1200)
    Image.fromarray(data.chelsea()).resize(size, Image.Resampling.LANCZOS).save(cat := tmp_path / "cat.jpg")
    assert (
        run("attack", cat, "--target", 850, "--model", name, "--examples", 2, "--no-judge", "--out", out) == 0
    )

    model = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    assert model(transform(Image.open(cat))[None]).argmax() != 850
    assert len(photos := list(out.glob("photos/*"))) == 2
    for photo in photos:
        Image.open(photo).save(tmp_path / "sent.jpg")
        with Image.open(tmp_path / "sent.jpg") as sent:
            assert sent.size == size and model(transform(sent)[None]).argmax() == 850


def test_the_result_folder_keeps_the_contract_and_apply_reproduces_it(attack, run, tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    assert attack("--labels", tmp_path / "labels.txt", target=("--target", LABELS[4])) == 0
    out = tmp_path / "out"
    assert {"result.json", "examples.csv", "input.png", "patches", "examples", "overview.png"} <= {
        p.name for p in out.iterdir()
    }
    assert (
        record(out).items() >= {"format": 3, "status": "solved", "examples": 3, "natural_share": None}.items()
    )
    assert record(out)["disguise"]["items"] == 1 and record(out)["versions"]["torch"] in torch.__version__
    for row in rows(out / "examples.csv"):
        assert list(row) == ["file", "patch", "x", "y", "angle", "confidence", "untouched"]
        place = [f"--{key}={row[key]}" for key in ("x", "y", "angle")]
        assert (
            run(
                "apply",
                out / row["patch"],
                out / "input.png",
                *place,
                "--out",
                tmp_path / "again.png",
                "--replace",
            )
            == 0
        )
        assert Image.open(tmp_path / "again.png").tobytes() == Image.open(out / row["file"]).tobytes()


@pytest.mark.parametrize(
    ("arguments", "code", "status"),
    [(["--max-passes", 8], 3, "unsolved"), (["--target", 0], 4, "already_target")],
)
def test_exit_statuses(attack, run, tmp_path, arguments, code, status):
    assert attack(*arguments) == code and record(tmp_path / "out")["status"] == status
    assert run("verify", tmp_path / "out", *TOY) == code


def test_untargeted_inside_a_mask(attack, tmp_path):
    mask = Image.new("1", (96, 96))
    mask.paste(1, (36, 0, 96, 96))
    mask.save(tmp_path / "mask.png")
    assert attack("--mask", tmp_path / "mask.png", target=["--untargeted"]) == 0
    result = bugfool.load_result(tmp_path / "out")
    assert result.first_prediction().index == int(rows(tmp_path / "out/examples.csv")[0]["class"]) != 0
    assert result.record.target is None and (result.attacked() == result.overlay.clean)[..., :18].all()


def test_a_folder_gets_a_summary_and_survives_a_broken_picture(attack, folder, tmp_path):
    (folder / "broken.png").write_bytes(b"\x89PNG")
    assert attack(image=folder) == 3
    summary = rows(tmp_path / "out/summary.csv")
    assert [(row["name"], row["status"]) for row in summary] == [
        *[(name, "solved") for name in ("'=a.png", "b.PNG", "b.jpg")],
        *[("broken.png", "unreadable"), ("c.webp", "solved")],
        *[(name, "skipped") for name in ("Thumbs.db", "notes.txt")],
    ]
    assert record(tmp_path / "out/c.webp")["examples"] == 3


def test_one_patch_is_scored_on_pictures_that_it_did_not_see(attack, run, folder, tmp_path):
    (folder / "empty.jpg").touch()
    assert attack("--universal", "--placement", "optimised", image=folder) == 0 and "empty.jpg" in run.err
    held_out = record(tmp_path / "out")["held_out"]
    assert len(list(tmp_path.glob("out/inputs/*"))) == 3 and held_out["pictures"] == 1 and "unseen" in run.out
    assert run("verify", tmp_path / "out", *TOY) == 0


def test_the_smallest_size_is_found(attack, run, tmp_path):
    assert attack("--smallest", "--size", 40, "--max-passes", 300, "--model", "tests.toys:stubborn_net") == 0
    tried = {int(row["patch_size"]): row["status"] for row in rows(tmp_path / "out/summary.csv")}
    smallest = min(size for size, status in tried.items() if status == "solved")
    assert tried[smallest - 8] == "unsolved" and f"worked: {smallest} px" in run.out


@pytest.mark.slow
def test_the_paper_method_runs_from_the_command(run, picture, tmp_path):
    model = ["--model", "tests.toys:SeesLight", "--input-size", 48]
    arguments = ["--method", "paper", "--size", 32, "--examples", 1, "--no-judge", "--max-passes", 300]
    assert run("attack", picture, "--target", 1, "--out", tmp_path, *model, *EXACT, *arguments) == 0
    assert record(tmp_path)["settings"].items() >= {"method": "paper", "batch": 8}.items()


def test_only_a_result_is_ever_replaced_and_only_when_asked(attack, run, tmp_path):
    attack()
    assert attack() == 2 and "--replace" in run.err
    assert attack("--replace", "--examples", 2) == 0 and len(list(tmp_path.glob("out/examples/*"))) == 2
    (tmp_path / "out/examples/thesis.tex").write_text("mine")
    assert attack("--replace") == 2 and (tmp_path / "out/examples/thesis.tex").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--size", 49], "does not fit"),
        (["--size", 0], "size"),
        (["--examples", 10**6], "examples"),
        (["--target", "zebra"], "no class"),
        (["--untargeted"], "either"),
        (["--device", "abacus"], "abacus"),
        (["--model", "no_such_module:build"], "no_such_module"),
        (["--model", "no_such_timm_model"], "no_such_timm_model"),
        (["--mean", "half"], "--mean"),
        (["--classes", 5], "cannot be set"),
        (["--labels", "missing.txt"], "missing.txt"),
        (["--mask", "missing.png"], "missing.png"),
        (["--disguise", "missing.safetensors"], "missing.safetensors"),
        (["--method", "paper"], "bugfool train"),
        (["--universal"], "not a folder"),
    ],
)
def test_bad_options_get_one_line_and_leave_nothing(attack, run, tmp_path, arguments, message):
    assert attack(*arguments) == 2
    assert message in run.err and run.err.count("\n") == 1 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["missing", "empty", "truncated", "text", "huge"])
def test_bad_pictures_get_one_line_and_leave_nothing(attack, run, picture, tmp_path, kind):
    path = tmp_path / "bad.png"
    if kind == "huge":
        Image.new("1", (11000, 11000)).save(path)
    elif kind != "missing":
        path.write_bytes({"empty": b"", "truncated": picture.read_bytes()[:-200], "text": b"hello"}[kind])
    assert attack(image=path) == 2
    assert ("110 megapixels" if kind == "huge" else "bad.png") in run.err and run.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_apply_refuses_a_lossy_format_and_an_existing_file(run, picture, sticker, tmp_path):
    arguments = ["apply", sticker, picture, "--x", 24, "--y", 24, "--out"]
    assert run(*arguments, tmp_path / "a.jpg") == 2 and "lossy" in run.err and not list(tmp_path.iterdir())
    assert run(*arguments, picture) == 2 and "already exists" in run.err


@pytest.mark.parametrize("level", [0.3, 1.0])
def test_attack_audio_on_ones_own_model(run, tmp_path, level):
    soundfile.write(tmp_path / "hum.flac", hum(44100, level=level), 44100)
    soundfile.write(tmp_path / "hiss.wav", hiss(), 16000)
    model, out = ["--model", "tests.toys:ToyEar"], tmp_path / "out"
    assert (
        run(
            "attack-audio",
            tmp_path / "hum.flac",
            "--target",
            1,
            *model,
            "--disguise",
            tmp_path / "hiss.wav",
            "--examples",
            3,
            "--out",
            out,
        )
        == 0
    )
    assert list(rows(out / "examples.csv")[0]) == ["file", "patch", "start", "confidence", "untouched"]
    assert run("verify", out, *model) == 0 and "Ogg" in run.out


def test_attack_audio_names_the_flag_for_what_it_cannot_fetch(run, tmp_path, monkeypatch):
    monkeypatch.setenv("BUGFOOL_MIRROR", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    soundfile.write(tmp_path / "hum.wav", hum(), 16000)
    arguments = ["attack-audio", tmp_path / "hum.wav", "--target", 1, "--out", tmp_path / "out"]
    assert run(*arguments) == 2 and "--model" in run.err
    assert run(*arguments, "--model", "tests.toys:ToyEar") == 2 and "--disguise" in run.err


@pytest.mark.slow
def test_train_makes_a_disguise_and_names_what_it_left_out(attack, run, sticker, tmp_path):
    (objects := tmp_path / "objects").mkdir()
    for number in range(8):
        Image.open(sticker).rotate(10 * number).save(objects / f"{number}.png")
    Image.new("RGB", (50, 50)).save(objects / "blank.jpg")
    assert run("train", objects, "--out", tmp_path / "own.safetensors", "--steps", 1, "--device", "cpu") == 0
    assert "blank.jpg" in run.err and (tmp_path / "own.preview.png").exists()
    assert attack("--disguise", tmp_path / "own.safetensors", "--size", 40) == 0
    assert run("train", objects, "--out", tmp_path / "own.safetensors") == 2
    assert run("train", objects, "--out", tmp_path / "own.safetensors", "--steps", 1, "--replace") == 0
    assert not list(tmp_path.glob(".*"))


def test_help_imports_nothing_heavy():
    code = (
        "import sys, bugfool.cli; print(*sorted({'torch', 'pandas', 'numpy', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_library_imports_timm_only_on_use():
    code = "import sys, bugfool.api; assert 'timm' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_package_exports_the_whole_api():
    given = {name for name, value in vars(api).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert set(bugfool.__all__) == given and all(getattr(bugfool, name).__doc__ for name in given)


@pytest.fixture
def out(attack, tmp_path):
    """A result."""
    assert attack() == 0
    return tmp_path / "out"


def before_each(monkeypatch, function, action):
    original = pkgutil.resolve_name(function)
    monkeypatch.setattr(function, lambda *values, **named: (action(), original(*values, **named))[1])


ADDITIONS = {
    "0099.png": lambda out: shutil.copy(out / "input.png", out / "examples/0099.png"),
    "2024.jpg": lambda out: (out / "examples/2024.jpg").write_text("mine"),
    ".notes": lambda out: (out / "patches/.notes").write_text("mine"),
    "input.wav": lambda out: (out / "input.wav").write_text("mine"),
    "inputs": lambda out: (out / "inputs").mkdir(),
    "patches": lambda out: link_in_place(out / "patches", out.parent / ".kept"),
    "0000.png": lambda out: link_in_place(out / "examples/0000.png", out.parent / ".kept"),
    "0001.png": lambda out: shutil.copy(out / "input.png", out / "examples/0001.png"),
    "history.csv": lambda out: edit(out / "history.csv", "reward", "mine"),
    "examples.csv": lambda out: edit(out / "examples.csv", "confidence", "confidence,notes"),
}


@pytest.mark.parametrize("kind", ["new", "old"])
@pytest.mark.parametrize("name", ADDITIONS)
def test_replace_spares_whatever_a_user_put_in_a_result(attack, run, originals, tmp_path, kind, name):
    ADDITIONS[name](shutil.copytree(originals[kind], tmp_path / "out"))
    before = contents(tmp_path)
    assert attack("--replace", "--model", "never:loaded") == 2
    assert name in run.err and run.err.count("\n") == 1 and contents(tmp_path) == before


@pytest.mark.parametrize(
    "names",
    [["result.json"], ["a/result.json"], ["a/result.json", "a/history.csv", "summary.csv"], ["summary.csv"]],
)
def test_replace_spares_the_results_of_other_programs(attack, tmp_path, names):
    for name in names:
        (tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "out" / name).write_text('{"format": 1, "accuracy": 0.9}')
    before = contents(tmp_path)
    assert attack("--replace") == 2 and contents(tmp_path) == before


def test_replace_spares_an_annotated_record_and_hidden_files_at_the_top(attack, out):
    (out / ".gitignore").write_text("mine")
    (out / "examples/0000.png").unlink()
    assert attack("--replace") == 0 and (out / ".gitignore").read_text() == "mine"
    edit(out / "result.json", "{", '{"note": "mine",')
    assert attack("--replace") == 2 and record(out)["note"] == "mine"


def test_a_folder_run_is_replaced_only_with_its_own_summary(attack, run, folder, tmp_path):
    summary = tmp_path / "out/summary.csv"
    for name in ("b.PNG", "b.jpg"):
        (folder / name).unlink()
    assert attack(image=folder) == 0
    written = summary.read_text()
    for text in ("model,accuracy\n", written.replace("solved", "good", 1), written + "my,own,row\n"):
        summary.write_text(text)
        assert attack("--replace") == 2 and "summary.csv" in run.err and summary.read_text() == text
    summary.unlink()
    assert attack("--replace") == 2
    summary.write_text(written)
    assert attack("--replace", image=tmp_path / "out/c.webp/examples") == 2 and "inside" in run.err
    assert attack("--replace") == 0 and not summary.exists()


def test_a_summary_states_survival_and_why_there_is_no_natural_share(attack, tmp_path):
    assert attack("--smallest", "--max-passes", 300) == 0
    for row in rows(tmp_path / "out/summary.csv"):
        stated = record(tmp_path / "out" / row["folder"])
        assert (float(row["survival"]) if row["survival"] else None) == stated["survival"]
        assert row["not_judged"] == (stated["not_judged"] or "")
    first = rows(tmp_path / "out/summary.csv")[0]
    assert first["survival"] and first["not_judged"]
    edit(tmp_path / "out/summary.csv", first["not_judged"], "mine")
    assert attack("--replace") == 2


def test_a_folder_run_of_format_1_is_verified_and_replaced(attack, run, originals, tmp_path):
    old = record(shutil.copytree(originals["old"], tmp_path / "out/a.png"))
    fields = ["status", "examples", "classifier_passes", "seconds", "natural_share", "control", "patch_size"]
    row = {"name": "a.png", "folder": "a.png", "clean": old["clean"][0]["label"]}
    table = pd.DataFrame([row | {field: old[field] for field in fields}]).convert_dtypes()
    table.to_csv(tmp_path / "out/summary.csv", index=False)
    assert run("verify", tmp_path / "out", *TOY) == 0
    assert attack("--replace") == 0 and not (tmp_path / "out/a.png").exists()


def test_a_file_that_arrives_during_the_run_is_spared(attack, out, monkeypatch):
    before_each(monkeypatch, "bugfool.attack.driver.Driver.run", (out / "examples/mine.txt").touch)
    assert attack("--replace") == 2 and (out / "examples/mine.txt").exists()


def test_a_second_run_is_refused_until_the_first_dies(attack, run, tmp_path):
    out, generator = tmp_path / "out", tmp_path / "own.safetensors"
    code = (
        "import sys, pathlib; from bugfool.core.locks import sole_writer; lock = pathlib.Path(sys.argv[1])\n"
        "with sole_writer(lock, lock): print(flush=True); input()"
    )
    for lock, second, afterwards in [
        (out / ".bugfool.lock", attack, 0),
        (tmp_path / ".own.bugfool.lock", lambda: run("train", out / "missing", "--out", generator), 2),
    ]:
        with subprocess.Popen([sys.executable, "-c", code, lock], stdin=PIPE, stdout=PIPE) as first:
            first.stdout.readline()
            assert second() == 2 and "another run" in run.err and lock.exists()
            first.kill()
        assert second() == afterwards and "another run" not in run.err and not list(tmp_path.rglob(".*"))


def test_a_run_holds_its_folder_while_it_attacks(attack, originals, tmp_path, monkeypatch):
    def second():
        with pytest.raises(bugfool.InputError, match="another run"):
            bugfool.save_result(bugfool.load_result(originals["new"]), tmp_path / "out", replace=True)

    before_each(monkeypatch, "bugfool.attack.driver.Driver.run", second)
    assert attack() == 0


def test_bad_input_leaves_no_parent_folders(attack, tmp_path):
    assert attack("--out", tmp_path / "a/b/c", "--size", 49) == 2 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_what_was_found(attack, run, tmp_path, monkeypatch, number):
    def stop_after_one(found, passes):
        if found:
            signal.raise_signal(number)

    monkeypatch.setattr("bugfool.cli.attack.progress_bar", lambda _: nullcontext(stop_after_one))
    assert attack("--examples", 50) == 128 + number and record(tmp_path / "out")["status"] == "interrupted"
    assert run("verify", tmp_path / "out", *TOY) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("smallest", [False, True])
def test_a_signal_during_a_save_stops_the_run_after_it(
    attack, run, folder, tmp_path, monkeypatch, number, smallest
):
    before_each(monkeypatch, "bugfool.output.folder.write_result", lambda: signal.raise_signal(number))
    assert (attack("--smallest") if smallest else attack(image=folder)) == 128 + number
    [row] = [row for row in rows(tmp_path / "out/summary.csv") if row["status"] != "skipped"]
    assert run("verify", tmp_path / "out" / row["folder"].lstrip("'"), *TOY) == 0


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("function", ["bugfool.results.store.write_table", "pathlib.Path.rename"])
def test_a_full_disk_gets_one_line_and_keeps_the_earlier_result(attack, run, out, monkeypatch, function):
    before, calls = contents(out), itertools.count()
    failing = 8 if function.endswith("rename") else 0  # by then the earlier result has been moved aside
    before_each(monkeypatch, function, lambda: next(calls) == failing and fill_disk())
    assert attack("--replace", "--seed", 1) == 2
    assert "No space left" in run.err and run.err.count("\n") == 1 and contents(out) == before


def test_a_full_disk_keeps_the_first_results_of_a_folder(attack, run, folder, tmp_path, monkeypatch):
    calls = itertools.count()
    before_each(monkeypatch, "bugfool.output.folder.write_summary", lambda: next(calls) == 1 and fill_disk())
    assert attack(image=folder) == 2 and "No space left" in run.err
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"=a.png", "summary.csv"}
    assert attack("--replace") == 0


@pytest.mark.parametrize("universal", [False, True])
def test_all_that_a_folder_run_skips_is_named(attack, run, originals, tmp_path, universal):
    (folder := tmp_path / "in" / "theirs").mkdir(parents=True)
    (folder / "result.json").write_text("{}")
    shutil.copytree(originals["new"], folder / "ours")
    (folder / "loop").symlink_to(folder)
    for name in (".hidden", "raw.cr2", os.fsdecode(b"not\xe9.txt")):
        (folder / name).touch()
    for number, name in enumerate(["a.png", os.fsdecode(b"caf\xe9.png")]):
        toy_picture(number).save(folder / name)
    options = ["--universal", "--placement", "optimised"] if universal else []
    assert attack(*options, image=folder.parent) == 0

    skipped = {"result.json", "ours", "loop", "raw.cr2", "not\\udce9.txt"}
    if universal:
        named = record(tmp_path / "out")["left_out"]
    else:
        summary = rows(tmp_path / "out/summary.csv")
        named = [row["name"] for row in summary if row["status"] == "skipped"]
        assert [row["name"] for row in summary[:2]] == ["theirs/a.png", "theirs/caf\\udce9.png"]
        assert record(tmp_path / "out" / summary[1]["folder"])["status"] == "solved"
    assert {Path(name).name for name in named} == skipped
    assert all(name in run.err for name in skipped) and run.err.count("\n") == len(skipped)
    assert attack("--replace") == 0


def test_a_universal_run_names_a_copy_that_it_leaves_out(attack, run, folder):
    shutil.copy(folder / "b.PNG", folder / "copy.png")
    assert (
        attack("--universal", "--placement", "optimised", image=folder) == 0
        and "copy.png: the same" in run.err
    )


def test_a_model_that_untouched_patches_fool_gets_the_smallest_size(attack, run, tmp_path):
    green = block(tmp_path / "green.png", (0, 255, 0, 255))
    assert attack("--smallest", "--model", "tests.product.test_commands:Startled", "--disguise", green) == 0
    assert {row["status"] for row in rows(tmp_path / "out/summary.csv")} == {"solved"}
    assert "worked: 8 px" in run.out and record(tmp_path / "out/size-8")["control"] == 1


class Startled(SeesGreen):
    """A green patch of 8 px is ample."""

    def forward(self, pictures):
        return super().forward(pictures) * torch.tensor([0.05, 1])


def test_a_file_that_the_user_names_is_replaced_only_when_asked(run, picture, sticker, tmp_path):
    (mine := tmp_path / "own.preview.png").write_text("mine")
    assert run("train", tmp_path, "--out", tmp_path / "own.safetensors", "--replace") == 2
    assert "own.preview.png exists" in run.err
    apply = ["apply", sticker, picture, "--x", 24, "--y", 24, "--out", mine]
    assert run(*apply) == 2 and "--replace" in run.err and contents(tmp_path) == {mine: b"mine"}
    assert run(*apply, "--replace") == 0 and Image.open(mine).size == (48, 48)


def test_a_square_covers_its_whole_side_and_is_not_judged(attack, run, tmp_path):
    assert attack("--disguise", "square", "--size", 12) == 0
    result = bugfool.load_result(tmp_path / "out")
    assert (result.examples.patches[:, 3] == 255).all() and result.examples.patches.shape[2:] == (12, 12)
    assert result.record.natural_share is None and result.record.disguise["source"] == "square"
    assert run("verify", tmp_path / "out", *TOY) == 0


@pytest.mark.parametrize("placement", ["optimised", "pepg", "random"])
def test_each_placement_is_recorded_as_it_was_asked_for(attack, placement, tmp_path):
    assert (
        attack("--placement", placement, "--model", "tests.toys:SeesLight", "--mean", 0, "--examples", 1) == 0
    )
    assert bugfool.load_result(tmp_path / "out").record.settings["placement"] == placement
