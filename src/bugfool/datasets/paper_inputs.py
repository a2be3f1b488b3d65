"""The two clips that the paper attacks."""

from bugfool.datasets.source import Remote, Source, github

_FOLDER = github("hiromu/adversarial_examples_with_bugs", "4ff2369c913fa111bcc37fa9bef9a675f0392371")
_CHECKSUMS = {
    "yes": "2552d5344d8e16c082d129b9ba9dd5c949aacbcc7a8b7135c5be940db7dca214",
    "no": "53dce53a2ce987079196bedddfda615512cfa5049d1a02c0c1eb484ba59d0740",
}
WORDS = tuple(_CHECKSUMS)
SOURCE = Source(
    "paper_inputs",
    tuple(
        Remote(f"{word}.wav", f"{_FOLDER}/audio/data/input/{word}.wav", f"sha256:{checksum}")
        for word, checksum in _CHECKSUMS.items()
    ),
)
