import pytest

from tests.learning.roles import Roles


@pytest.fixture
def roles(model):
    model.reply = cast = Roles()
    return cast


@pytest.fixture
async def jingu(make_jingu, model, roles):
    return await make_jingu(**model.settings())
