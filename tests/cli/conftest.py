import pytest

from tests.support.reviewer import ServedReviewer, command


@pytest.fixture
def reviewer(server, monkeypatch):
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    return ServedReviewer(server)


@pytest.fixture
def stretto(capsys, folder):
    return command(capsys)
