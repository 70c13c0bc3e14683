import pytest

from tests.desktop.helpers import gallery


@pytest.fixture(scope="session")
def _gallery():
    return gallery()


@pytest.fixture
def desk(_gallery):
    _gallery.reset()
    return _gallery
