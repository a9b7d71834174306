import pytest
from pydantic import TypeAdapter

from stretto.core import UsageError
from stretto.sandbox import Limits, Sandbox


def program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


async def test_without_bubblewrap_nothing_runs_and_the_choices_are_named(folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(UsageError, match=r"(?s)not installed.*--container.*--no-sandbox"):
        await Sandbox().run(": > ran", folder)
    assert not (folder / "ran").exists()
    Sandbox(off=True).require()


def test_bubblewrap_without_namespaces_is_refused_in_its_own_words(folder, monkeypatch):
    program(folder / "bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(UsageError, match=r"(?s)uid map.*AppArmor.*--container.*--no-sandbox"):
        Sandbox().require()


def test_another_system_is_told_that_bubblewrap_needs_linux(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(UsageError, match="only on Linux"):
        Sandbox().require()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"container": "env {folder}", "off": True}, "together"),
        ({"container": "env"}, "has no {folder}"),
        ({"container": ""}, "has no {folder}"),
        ({"container": "env '{folder}"}, "cannot be read"),
        ({"container": "no-such-engine {folder}"}, "no-such-engine was not found"),
        ({"expose": ("~/missing",)}, "no such folder"),
        ({"expose": ("~",)}, "whole home folder"),
        ({"expose": ("~/..",)}, "whole home folder"),
        ({"expose": ("/",)}, "whole home folder"),
    ],
)
def test_options_that_cannot_work_are_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        Sandbox(**options).require()


async def test_the_home_folder_is_never_mounted(sandbox, folder, home):
    with pytest.raises(UsageError, match="home folder"):
        await sandbox.run("true", home)
    (home / "project").mkdir()
    with pytest.raises(UsageError, match="home folder"):
        await Sandbox(container="env A={folder}").run("true", folder, readable=[home / "project"])


def test_the_choice_survives_being_stored():
    adapter, chosen = TypeAdapter(Sandbox), Sandbox(container="a {folder}", expose=("b",))
    assert adapter.validate_json(adapter.dump_json(chosen)) == chosen


@pytest.mark.parametrize(("network", "word"), [(False, "none"), (True, "bridge")])
async def test_a_container_is_told_its_folder_and_network(folder, monkeypatch, network, word):
    monkeypatch.setenv("DOCKER_CONTEXT", "mine")
    monkeypatch.setenv("DOCKER_PASSWORD", "fake-key")
    engine = program(
        folder / "engine", 'echo "$1|$2|$DOCKER_CONTEXT$DOCKER_PASSWORD"; shift 2; exec "$@"'
    )
    both = folder / "my run"
    for name in ("code", "tools"):
        (both / name).mkdir(parents=True)
    sandbox = Sandbox(container=f"{engine} {{network}} {{folder}}:{{folder}}")
    ran = await sandbox.run("pwd", both / "code", readable=[both / "tools"], network=network)
    assert ran.output == f"{word}|{both}:{both}|mine\n{both}/code\n"


@pytest.mark.parametrize("on_term", [": > asked; exit", ": > asked"])
async def test_a_container_is_asked_to_end_and_then_made_to(folder, monkeypatch, on_term):
    monkeypatch.setattr("stretto.sandbox.container._GRACE", 1)
    engine = program(
        folder / "engine", f"trap '{on_term}' TERM; sleep 30 & seq 1000; wait; wait; : > survived"
    )
    sandbox = Sandbox(container=f"{engine} {{folder}}")
    ran = await sandbox.run("true", folder, limits=Limits(output_bytes=100))
    assert ran.stopped == "output"
    assert (folder / "asked").exists()
    assert not (folder / "survived").exists()
