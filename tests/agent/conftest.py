import pytest


@pytest.fixture
async def jingu(make_jingu, model):
    return await make_jingu(**model.settings())
