import pytest

from tests.support.github_server import TOKEN, GitHubServer


@pytest.fixture(autouse=True)
def github(monkeypatch, folder):
    with GitHubServer() as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        monkeypatch.delenv("GH_TOKEN", raising=False)
        yield server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that would have been slept."""
    waits = []
    monkeypatch.setattr("stretto.teams.review.hosts.client.sleep", waits.append)
    return waits
