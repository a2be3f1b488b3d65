"""Figures of the audio experiment."""

import torch
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from torch import Tensor

from bugfool.core.sound import FULL_SCALE, RATE
from bugfool.figures.results import Results
from bugfool.figures.theme import Drawn, panels, say, verdict
from bugfool.results.record import Result

DECIBELS = "level (dB below full scale)"
_FFT = 400


def show_spectrogram(axes: Axes, samples: Tensor, title: str, rate: int = RATE) -> AxesImage:
    window = torch.hann_window(_FFT)
    spectrum = torch.stft(samples / FULL_SCALE, _FFT, _FFT // 4, window=window, return_complex=True)
    levels = 20 * (spectrum.abs() * 4 / _FFT).clamp_min(1e-6).log10()
    axes.set(xlabel="time (s)", ylabel="frequency (kHz)")
    axes.set_title(title, fontsize=8)
    extent = (0, len(samples) / rate, 0, rate / 2000)
    return axes.imshow(levels, "magma", aspect="auto", origin="lower", extent=extent, vmin=-95, vmax=-15)


def show_attack(row: list[Axes], result: Result, heading: str, rate: int = RATE) -> AxesImage:
    """The clean clip, the first chirp alone, and the two together."""
    record, clean = result.record, result.record.clean[0]
    image = show_spectrogram(row[0], result.overlay.clean[0], f"clean\n{verdict(clean)}", rate)
    if not record.examples:
        for panel in row[1:]:
            say(panel, "no example", f"{heading}\n")
        return image
    start, chirp = int(result.examples.poses[0]), result.examples.patches[0]
    alone = torch.zeros_like(result.overlay.clean[0])
    alone[start : start + len(chirp)] = chirp
    show_spectrogram(row[1], alone, f"{heading}\nthe birdsong alone", rate)
    label = verdict(result.first_prediction())
    show_spectrogram(row[2], result.attacked(slice(1))[0], f"together\n{label}", rate)
    return image


def spectrograms(results: Results) -> Drawn:
    runs = results.attacks
    figure, axes = panels(len(runs), 3, 2.8, 2.0)
    for row, run in zip(axes, runs.itertuples(), strict=True):
        heading = run.variant + (f", SNR {run.snr:.0f} dB" if run.examples else "")
        image = show_attack(row, results.result(run.run), heading)
    figure.colorbar(image, ax=axes, label=DECIBELS, shrink=0.6)
    return figure, runs[["run", "clean_label", "status", "examples", "snr", "natural_share", "control"]]


def success_against_snr(results: Results) -> Drawn:
    runs = results.attacks.sort_values("snr_wanted")
    runs = runs.assign(found=runs.examples / runs.examples_wanted)
    measures = {
        "found": "examples found, of those wanted",
        "classifier_passes": "passes",
        "natural_share": "natural share",
        "control": "share that is unoptimised",
    }
    figure, axes = panels(2, 2, 3.5, 2.5, sharex=True)
    for panel, (measure, label) in zip(axes.flat, measures.items(), strict=True):
        for marker, (_, clip) in zip("os", runs.groupby("task"), strict=False):
            word = f'"{clip.clean_label.iloc[0]}"'
            panel.plot(clip.snr_wanted, clip[measure], marker=marker, alpha=0.8, label=word, clip_on=False)
        panel.set(ylabel=label, ylim=(0, None if measure == "classifier_passes" else 1.05))
    for panel in axes[1]:
        panel.set(xlabel="speech above birdsong (dB)", xticks=runs.snr_wanted.unique())
    axes[0, 0].legend()
    return figure, runs[["run", "clean_label", "snr_wanted", *measures, "noise_natural_share"]]
