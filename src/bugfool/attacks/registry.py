"""Each attack by its `--method`. One line here serves the command, audits and the workflow."""

from bugfool.attack.base import Attack
from bugfool.attacks import birdsong, gan, patch_pgd, patch_search, song_search

PICTURE_ATTACKS: dict[str, type[Attack]] = {
    "fast": patch_pgd.PatchPgd,
    "paper": gan.AdversarialGan,
    "query": patch_search.PatchSearch,
}
SOUND_ATTACKS: dict[str, type[Attack]] = {"fast": birdsong.Birdsong, "query": song_search.SongSearch}
