import pytest

from stretto.sandbox import Sandbox


@pytest.fixture(params=["bubblewrap", "container", "off"])
def any_sandbox(request):
    if request.param == "container":
        return Sandbox(container="env MOUNTED={folder}")
    return Sandbox(off=True) if request.param == "off" else request.getfixturevalue("sandbox")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home folder with a key in it, and a key in the environment."""
    home = tmp_path / "home"
    home.mkdir()
    (home / "key").write_text("fake-key")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "fake-key")
    return home
