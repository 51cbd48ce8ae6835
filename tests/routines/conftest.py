import random

import pytest

from tests.routines.home import MONDAY, Home, Mind


@pytest.fixture
def mind(model):
    return Mind(model)


@pytest.fixture
def make_home(make_jingu, clock, mind):
    """Jingu with a chat channel and a scripted model, on a Monday at six in the morning."""

    async def make(start=MONDAY, *, with_model=True, **settings):
        clock.set(start)
        random.seed(6)
        return Home(await make_jingu(**(mind.model.settings() if with_model else {}), **settings))

    return make


@pytest.fixture
async def home(make_home):
    return await make_home()
