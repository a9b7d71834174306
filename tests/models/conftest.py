import pytest

from stretto import Model
from stretto.models.providers import PROVIDERS
from tests.support.chat_server import KEY


@pytest.fixture
def model(server, monkeypatch):
    """Makes a provider's model, or a compatible one, that is served by the stand-in."""

    def make(name="stand-in", **options):
        provider = PROVIDERS.get(name.partition(":")[0])
        if provider is None:
            return Model(name, base_url=server.url, api_key=KEY, **options)
        url = server.url if provider.api == "chat" else server.url.removesuffix("/v1")
        url = server.url if provider.name == "openai" else url
        monkeypatch.setenv("AWS_REGION", "eu-west-1")
        monkeypatch.setenv(provider.url_variable, url)
        monkeypatch.setenv(provider.key_variable, KEY)
        return Model(name, **options)

    return make
