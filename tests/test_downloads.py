import hashlib
import io
import shutil
import tarfile
import time
import zipfile

import huggingface_hub
import numpy as np
import pytest
import soundfile

from bugfool import InputError
from bugfool.classifiers.timm_models import pretrained
from bugfool.core.files import read_json
from bugfool.datasets import gtsrb, mnist, moths, nips17, speech_commands, stop_signs
from bugfool.datasets.catalogue import SOURCES
from bugfool.datasets.fetch import fetch
from bugfool.datasets.source import OFFICIAL, Remote, Source, identity, read_sums, unpacked
from tests.server import Handler, Reply, serving
from tests.toys import toy_picture

DATA = b"0123456789" * 1000
CHECKSUM = f"sha256:{hashlib.sha256(DATA).hexdigest()}"
toy_picture().save(_file := io.BytesIO(), "JPEG")
JPEG = _file.getvalue()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with serving() as running:
        yield running


def one_file(server, *replies, name="data.bin", checksum=CHECKSUM):
    server.replies[f"/{name}"] = list(replies)
    return Source("toy", (Remote(name, f"{server.url}/{name}", checksum),))


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("reply", "name", "checksum"),
    [
        (Reply(DATA[:500], length=len(DATA)), "data.bin", None),
        (Reply(b"\n<!DOCTYPE html><p>Sign in"), "data.bin", None),
        (Reply(DATA[::-1]), "data.bin", CHECKSUM),
        (Reply(b"PK\3\4" + DATA), "data.zip", None),
        (Reply(JPEG[:-30]), "moth.jpg", None),
        (Reply(b""), "data.bin", None),
        (Reply(b"gone", status=404), "data.bin", None),
    ],
    ids=["cut off", "web page", "wrong checksum", "broken zip", "broken picture", "empty", "missing"],
)
def test_a_bad_transfer_is_never_kept(server, tmp_path, reply, name, checksum):
    with pytest.raises(InputError, match=f"cannot download .*{name}"):
        fetch(one_file(server, reply, name=name, checksum=checksum), tmp_path)
    assert files_in(tmp_path) == [] and len(server.requests) == 4


def test_a_retry_recovers_and_a_second_call_fetches_nothing(server, tmp_path):
    source = one_file(server, Reply(b"", status=503), Reply(DATA[:9], length=len(DATA)), Reply(DATA))
    fetch(source, tmp_path)
    fetch(source, tmp_path)
    assert (tmp_path / "data.bin").read_bytes() == DATA and len(server.requests) == 3
    assert read_json(tmp_path / "origin.json")["official"]


def costa_rica(server, count, dead):
    links = [f"{server.url}/photos/{number}.jpg" for number in range(count)]
    server.replies |= {f"/photos/{number}.jpg": [Reply(JPEG)] for number in range(dead, count)}
    listing = one_file(server, Reply("\r\n".join(links).encode()), name="downloadlinks.txt", checksum=None)
    return Source("toy", listing.files, moths.COSTA_RICA.listed)


def test_a_few_dead_links_are_reported_and_survived(server, tmp_path, capsys):
    fetch(costa_rica(server, 200, dead=3), tmp_path)
    with moths.photographs(tmp_path) as paths:
        assert len(paths) == 197 == len(read_sums(tmp_path / "SHA256SUMS")) - 1
    errors = capsys.readouterr().err
    assert "without 3 of 200" in errors and "photos/2.jpg" in errors
    assert not read_json(tmp_path / "origin.json")["official"]


def test_a_copy_is_official_once_its_dead_links_come_back(server, tmp_path):
    fetch(costa_rica(server, 20, dead=1), tmp_path)
    fetch(costa_rica(server, 20, dead=0), tmp_path)
    assert read_json(tmp_path / "origin.json")["official"]


def test_downloads_say_who_asks(server, tmp_path, monkeypatch):
    agents = []
    monkeypatch.setattr(Handler, "log_message", lambda self, *_: agents.append(self.headers["User-Agent"]))
    fetch(one_file(server, Reply(DATA)), tmp_path)
    assert agents == ["bugfool"]


def test_unknown_words_are_drawn_evenly(tmp_path, monkeypatch):
    files = {"testing_list.txt": b"bed/0.wav", "validation_list.txt": b""}
    for level, word in enumerate(["bed", "cat", "dog", "yes"]):
        soundfile.write(clip := io.BytesIO(), np.full(9, level, np.int16), 16000, format="WAV")
        files |= {f"{word}/{number}.wav": clip.getvalue() for number in range(8)}
    with tarfile.open(tmp_path / speech_commands.SOURCE.files[0].name, "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    monkeypatch.setattr(speech_commands, "_MOST_PER_CLASS", 6)
    clips, classes = speech_commands.read_split(tmp_path, "train")
    assert np.bincount(clips[:, 0]).tolist() == [2, 2, 2, 6] and np.bincount(classes).tolist() == [0, 6, 6]
    assert len(speech_commands.read_split(tmp_path, "test")[0]) == 1


def test_many_dead_links_are_an_error(server, tmp_path):
    with pytest.raises(InputError, match="are dead"):
        fetch(costa_rica(server, 40, dead=20), tmp_path)
    assert not (tmp_path / "SHA256SUMS").exists()


def test_eu_names_are_quoted_in_urls(tmp_path):
    (tmp_path / "images.txt").write_text("1 a_b/größe 2.jpg\n", "utf-8")
    [remote] = moths.EU.listed(tmp_path)
    assert remote.name == "images/a_b/größe 2.jpg" and remote.url.endswith(
        "/images/a_b/gr%C3%B6%C3%9Fe%202.jpg"
    )


def test_a_mirror_replaces_the_urls_and_is_checked(server, tmp_path, monkeypatch):
    source, copy = one_file(server, Reply(DATA), checksum=None), tmp_path / "mirror" / "toy"
    fetch(source, copy)
    monkeypatch.setenv("BUGFOOL_MIRROR", str(copy.parent))
    fetch(source, tmp_path / "a")
    assert (
        len(server.requests) == 1
        and identity("toy") == OFFICIAL
        and read_json(tmp_path / "a/origin.json")["official"]
    )

    (copy / "data.bin").write_bytes(b"other")
    with pytest.raises(InputError, match="does not match"):
        fetch(source, tmp_path / "b")
    assert files_in(tmp_path / "b") == []

    (copy / "SHA256SUMS").write_text(f"{hashlib.sha256(b'other').hexdigest()} *./data.bin\r\n")
    fetch(source, tmp_path / "b")
    assert identity("toy") != OFFICIAL and not read_json(tmp_path / "b/origin.json")["official"]

    shutil.rmtree(copy)
    with pytest.raises(InputError, match="BUGFOOL_MIRROR has no"):
        fetch(source, tmp_path / "c")


def test_nothing_lands_outside_its_folder(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/SHA256SUMS").write_text("00  ../escape\n")
    monkeypatch.setenv("BUGFOOL_MIRROR", str(tmp_path))
    with pytest.raises(InputError, match="outside"):
        fetch(Source("toy", ()), tmp_path / "data")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../escape", "text")
    with unpacked(tmp_path / "a.zip") as root:
        assert files_in(root) == ["escape"]


@pytest.mark.parametrize("name", ["nips17", "stop_signs", "paper_inputs", "speech_model"])
def test_complete_copies_match_the_pinned_checksums(mirror, name, tmp_path, monkeypatch):
    monkeypatch.setenv("BUGFOOL_MIRROR", str(mirror))
    fetch(SOURCES[name], tmp_path)
    assert read_json(tmp_path / "origin.json")["official"]


def test_the_real_data_sets_are_read_correctly(mirror):
    tasks = nips17.read_tasks(mirror / "nips17")
    assert len(tasks) == 50 and tasks[0][1] == 778 and all(path.exists() for path, _ in tasks)
    assert [path.stem for path in stop_signs.photographs(mirror / "stop_signs")[:3]] == ["1", "2", "3"]
    digits, classes = mnist.read_split(mirror / "mnist", "test")
    assert digits.shape == (10000, 1, 28, 28) and classes[:4].tolist() == [7, 2, 1, 0]
    signs, classes = gtsrb.read_split(mirror / "gtsrb", "test", 32)
    red, _, blue = signs[classes == gtsrb.STOP].mean(axis=(0, 2, 3))
    assert signs.shape[1:] == (3, 32, 32) and len(set(classes)) == len(gtsrb.LABELS) and red > 1.2 * blue


def test_weights_load_under_the_timeout_that_proxies_of_the_hub_advise(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    for _ in range(2):  # the client makes its very first connection under a timeout of its own
        huggingface_hub.close_session()
        assert pretrained("test_resnet.r160_in1k").num_classes == 1000
