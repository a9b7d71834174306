import asyncio

import pytest

import stretto


@pytest.fixture
def answer():
    """Answers the one question of a waiting run."""

    async def give(result, value):
        [question] = result.questions
        async with stretto.Runtime() as runtime:
            await runtime.answer(result.id, question.id, value)

    return lambda result, value: asyncio.run(give(result, value))
