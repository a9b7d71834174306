import pytest

from tests.support.watchdog import watched

watchdog = pytest.fixture(watched, autouse=True)
