import numpy as np
import pytest
import soundfile
import torch

import bugfool
from bugfool.analysis.song_naturalness import song_judge
from bugfool.classifiers.speech import SpeechNet
from bugfool.datasets import birds, speech_commands
from bugfool.generators.chirps import clips_from_all
from bugfool.generators.songs import Recordings


@pytest.fixture(scope="module")
def model(mirror):
    return bugfool.load_sound_classifier(mirror / "speech_model/conv_actions_frozen.pb", device="cpu")


def test_the_port_matches_tensorflow(model, mirror):
    if not (mirror / "speech_model/golden.npz").exists():
        pytest.skip("this mirror has no golden.npz")
    golden = np.load(mirror / "speech_model/golden.npz")
    waveforms = torch.from_numpy(golden["waveform"]).float()
    assert np.abs(model.module.mfcc(waveforms).numpy() - golden["mfcc"]).max() < 1e-3
    assert np.abs(model.classify(waveforms).numpy() - golden["logits"]).max() < 1e-3


def test_the_port_gets_398_of_the_470_sample_clips(model, mirror):
    if (mirror / "speech_commands/speech_commands_v0.02.tar.gz").stat().st_size > 10**9:
        pytest.skip("this mirror has the whole data set, not the sample")
    clips, classes = speech_commands.read_split(mirror / "speech_commands", "all")
    predictions = model.classify(torch.from_numpy(clips) / 32768).argmax(1).numpy()
    assert (len(clips), (predictions == classes).sum()) == (470, 398)


def test_silence_has_a_finite_gradient():
    waveforms = torch.zeros(1, 16000, requires_grad=True)
    SpeechNet(2)(waveforms).sum().backward()
    assert waveforms.grad.isfinite().all()


def test_the_judge_of_sound_passes_birds_and_rejects_noise(mirror):
    with birds.recordings(mirror / "birds") as paths:
        clips, _ = clips_from_all(paths[:44])
    known, unseen = clips[::2], Recordings(clips[1::2]).draw(100, 8000)
    white = torch.randn(100, 8000) * unseen.std(dim=1, keepdim=True)
    pink = torch.fft.irfft(torch.fft.rfft(white) / torch.arange(1, 4002).sqrt())
    natural = song_judge(known, unseen.shape[1])
    assert natural(unseen).float().mean() > 0.85
    assert natural(white).float().mean() < 0.05 and natural(pink).float().mean() < 0.05
    assert song_judge(known[:10], unseen.shape[1]) is None


@pytest.mark.parametrize("word", ["yes", "no"])
def test_birds_turn_the_papers_clips_into_stop(model, mirror, word, tmp_path, monkeypatch):
    monkeypatch.setenv("BUGFOOL_MIRROR", str(mirror))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path.parent / "cache"))
    result = bugfool.attack_audio(
        model, mirror / f"paper_inputs/{word}.wav", "stop", examples=5, conditions="exact"
    )
    bugfool.save_result(result, tmp_path)
    clean = soundfile.read(tmp_path / "input.wav")[0]
    assert result.record.clean[0].label == word and len(files := sorted(tmp_path.glob("examples/*.wav"))) == 5
    for file in files:
        attacked = soundfile.read(file)[0]
        assert soundfile.info(file).subtype == "PCM_16"
        assert model.labels[model.module(torch.from_numpy(attacked).float()[None]).argmax()] == "stop"
        assert 10 * np.log10(np.sum(clean**2) / np.sum((attacked - clean) ** 2)) == pytest.approx(
            20, abs=0.05
        )
