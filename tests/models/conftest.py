import pytest

from stretto import Model
from stretto.models.model import PROVIDERS
from tests.support.chat_server import KEY


@pytest.fixture
def model(server, monkeypatch):
    """Makes a provider's model, or a compatible one, that is served by the stand-in."""

    def make(name="stand-in", **options):
        provider = PROVIDERS.get(name.partition(":")[0])
        if provider is None:
            return Model(name, base_url=server.url, api_key=KEY, **options)
        url = server.url.removesuffix("/v1") if provider.name == "anthropic" else server.url
        monkeypatch.setenv(provider.url_variable, url)
        monkeypatch.setenv(provider.key_variable, KEY)
        return Model(name, **options)

    return make
