"""Each fast path, forced, gives the bits of the general one."""

import functools
import re

import numpy as np
import pytest

import paths
import rowcl
from helpers import ROOT

DEVICES = {"cpu": {"ROWCL_DEVICE": "host"}, "gpu": {"ROWCL_PROFILE": "gpu"}}


@functools.cache
def context(profile, forced):
    return paths.context(forced, **DEVICES[profile])


def bits(result):
    return [
        np.asarray(each).tobytes() for each in (result if isinstance(result, tuple) else [result])
    ]


def test_every_path_has_a_case():
    declared = re.findall(r'^    \w+ = "(\w+)",', (ROOT / "src/layout/path.rs").read_text(), re.M)
    assert declared == ["general", *paths.CASES]


@pytest.mark.parametrize(
    ("name", "profile"),
    [(name, profile) for name, case in paths.CASES.items() for profile in case.profiles.split()],
)
def test_a_path_gives_the_bits_of_the_general_one(name, profile):
    case = paths.CASES[name]
    forced = context(profile, f"general,{case.needs},{name}")
    general = context(profile, "general")
    for seed, elements in enumerate([4099, 9000, 70001]):
        ours, theirs = (case.job(paths.Data(ctx, elements, seed))() for ctx in (forced, general))
        assert set(forced._paths_taken()) == {name, case.needs} - {"general"}
        assert general._paths_taken() == []
        assert bits(ours) == bits(theirs)


def test_an_unknown_path_is_refused():
    with pytest.raises(rowcl.Error, match="ROWCL_PATH"):
        paths.context("fastest")
