import pytest


@pytest.fixture
def keep_current(request):
    """Checks that a file holds a text, or with --regenerate writes it there."""

    def keep(file, text):
        if request.config.getoption("--regenerate"):
            file.write_text(text, "utf-8")
        advice = f"{file.name} is out of date. Run: pytest tests/surface --regenerate"
        assert file.read_text("utf-8") == text, advice

    return keep
