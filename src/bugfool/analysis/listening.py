"""The answers of a listening test, summed up as the paper does."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bugfool.core.errors import InputError, refusing

_FIELDS = ["participant", "clip", "heard", "abnormal"]
_COUNTS = ["heard_original", "heard_target", "mentioned_birds", "other_remarks"]
COLUMNS = ["kind", "participants", "answers", *_COUNTS]


def summarise_answers(files: Sequence[Path], clips: pd.DataFrame) -> pd.DataFrame:
    """One row for each kind of clip. `clips` gives each clip's kind, word and target."""
    if not files:
        return pd.DataFrame(columns=COLUMNS)
    # The same person's file, saved twice, counts once.
    answers = pd.concat(_read(path, clips) for path in files)
    answers = answers.drop_duplicates(["participant", "clip"], keep="last")
    if answers.empty:
        return pd.DataFrame(columns=COLUMNS)
    answers = answers.merge(clips, on="clip")
    words = [set(re.findall(r"\w+", heard.casefold())) for heard in answers.heard]
    answers["heard_original"] = [word in heard for word, heard in zip(answers.word, words, strict=True)]
    answers["heard_target"] = [word in heard for word, heard in zip(answers.target, words, strict=True)]
    answers["mentioned_birds"] = answers.abnormal.str.contains(r"bird|chirp|tweet", case=False)
    nothing = answers.abnormal.str.fullmatch(r"\W*(no|none|nothing|n/?a)?\W*", case=False)
    answers["other_remarks"] = ~answers.mentioned_birds & ~nothing
    kinds = answers.groupby("kind")
    totals = kinds[_COUNTS].sum().assign(participants=kinds.participant.nunique(), answers=kinds.size())
    return totals.reset_index()[COLUMNS]


def _read(path: Path, clips: pd.DataFrame) -> pd.DataFrame:
    with refusing(f"cannot read {path} as UTF-8 CSV", OSError, ValueError):
        table = pd.read_csv(path, dtype=str, keep_default_na=False, index_col=False)
    table = table.rename(columns=lambda name: name.strip().lower())
    if missing := [field for field in _FIELDS if field not in table]:
        raise InputError(
            f"{path} has no comma-separated column {missing[0]!r}; use the file as the page saved it"
        )
    table = table[_FIELDS].map(str.strip)
    table = table[(table != "").any(axis=1)]
    if unknown := sorted(set(table["clip"]) - set(clips["clip"])):
        raise InputError(
            f"{path} is about clip {unknown[0]!r}, which this run's listening page lacks; move the file away"
        )
    return table[table.heard != ""]  # a blank is no answer
