from pathlib import Path

import pytest

from bugfool import InputError
from bugfool.core.settings import PgdSettings, TextureSettings
from bugfool.workflow.params import read_params

PARAMS = Path(__file__).parent.parent / "params.yaml"


def test_the_workflow_and_the_command_share_their_defaults():
    params = read_params(PARAMS)
    assert (params.texture, params.runners) == (TextureSettings(), PgdSettings())


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ({"sede": 1}, "sede"),
        ({"scale": "huge"}, "scale"),
        ({"sizes": [0]}, "sizes"),
        ({"experiments": ["inception"]}, "experiments"),
        ({"sizes": []}, "sizes"),
        ({"tasks": 5}, "tasks"),
        ({"scale": "paper", "sizes": [48]}, "sizes"),
        ({"runners": {"rate": "nan"}}, "runners.rate"),
        ({"scales": {"paper": {"wgan": {"batch": 3}}}}, "scales.paper.wgan.batch"),
        ({"sizes": [300]}, "does not fit"),
    ],
)
def test_bad_params_are_refused_by_name(overrides, name):
    with pytest.raises(InputError, match=name):
        read_params(PARAMS, overrides)


def test_params_saved_on_windows_read_the_same_but_a_repeated_key_is_refused(tmp_path):
    path = tmp_path / "params.yaml"
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(PARAMS.read_text(), encoding, newline="\r\n")
        assert read_params(path) == read_params(PARAMS)
    path.write_text(PARAMS.read_text() + "seed: 1\n")
    with pytest.raises(InputError, match='duplicate key "seed"'):
        read_params(path)


def test_a_list_at_the_top_replaces_each_grids_own():
    params = read_params(
        PARAMS, {"scale": "small", "sizes": [64, 96], "tasks": [3, 7], "placements": ["optimised"]}
    )
    assert list(params.cells(params.grids()["inception"])) == [
        (method, placement, size, [3, 7])
        for method, placement in (("fast", "optimised"), ("paper", "pepg"))
        for size in (64, 96)
    ]
