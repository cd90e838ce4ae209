"""What a release stored opens, whole, in every later one. tests/homes has a home from each; never edit one."""

import shutil

import pytest

from support import tools
from support.terminal import Terminal

HOMES = sorted((tools.ROOT / "tests/homes").iterdir())


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("home", HOMES, ids=lambda home: home.name)
def test_all_that_was_stored_is_there(gfxrun, home):
    shutil.copytree(home, gfxrun.home)
    assert [(model["name"], model["size"]) for model in gfxrun.json("list")["models"]] == [("sample/tiny", 144544)]
    (engine,) = gfxrun.json("engine", "list")["engines"]
    assert (engine["name"], engine["version"], engine["active"]) == ("mine", "0.7.0", True)
    assert engine["path"] == gfxrun.path(gfxrun.home / "engines/mine")
    assert gfxrun.ok("config", "get", "temp").stdout == "0.5\n"
    assert gfxrun.ok("config", "get", "ctx", "--model", "sample/tiny").stdout == "512\n"
    assert [result["label"] for result in gfxrun.json("bench", "--history")["results"]] == ["first"]
    assert contents(home).items() <= contents(gfxrun.home).items()


@pytest.mark.linux_only
@pytest.mark.parametrize("home", HOMES, ids=lambda home: home.name)
def test_its_last_model_goes_on_with_its_conversation(gfxrun, home, real_engine):
    shutil.copytree(home, gfxrun.home)
    shutil.copytree(real_engine, gfxrun.home / "engines/mine")
    terminal = Terminal(gfxrun, "run", "--max-tokens", "2")
    terminal.expect("sample/tiny on CPU, with a context of 512 tokens")
    terminal.enter("/load greeting\r")
    terminal.expect("Loaded 1 turn")
    terminal.enter("Encore\r")
    terminal.expect("tokens/s")
    terminal.close()


@pytest.mark.linux_only
@pytest.mark.parametrize(
    "file, command",
    [
        ("engines.json", ("engine", "unpin")),
        ("bench.json", ("bench", "--history")),
        ("models/names/sample-tiny-e7fd94e33fcdfaca.json", ("rm", "sample/tiny")),
    ],
)
def test_a_newer_format_is_refused_and_left_alone(gfxrun, file, command):
    shutil.copytree(HOMES[0], gfxrun.home)
    path = gfxrun.home / file
    path.write_text(path.read_text().replace('"version": 1,', '"version": 999,', 1))
    before = contents(gfxrun.home)
    assert "newer gfxrun" in gfxrun.ok(*command, code=1).stderr
    assert before.items() <= contents(gfxrun.home).items()
