import pytest

from tests.triggers.support import NEW_YORK, Phone, StillClock


@pytest.fixture
def clock():
    return StillClock()


@pytest.fixture
def phone():
    return Phone()


@pytest.fixture
def start(make_jingu, phone):
    """Opens Jingu in New York with the phone attached, after a restart too."""

    async def make(**settings):
        jingu = await make_jingu(**{"JINGU_TIMEZONE": NEW_YORK.key, **settings})
        plain_start = jingu.start

        async def start_with_phone(**more):
            await plain_start(**more)
            jingu.services.platform.outbox.attach(phone)

        jingu.start = start_with_phone
        jingu.services.platform.outbox.attach(phone)
        return jingu

    return make


@pytest.fixture
async def jingu(start):
    return await start()
