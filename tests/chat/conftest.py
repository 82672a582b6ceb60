import pytest

from tests.support.chats import ROLES, letters
from tests.support.data import need


@pytest.fixture(scope="module")
def tok():
    need("jinja2")
    return letters(*ROLES, "<result>", "</result>")
