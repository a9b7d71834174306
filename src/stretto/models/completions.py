"""The OpenAI SDK's chat completions, less two slow passes that pydantic-ai makes needless.

The SDK walks every message by its type hints, to turn into JSON data what already is that. Then it
builds the reply field by field in Python. Its headers, errors and transport are still used.
"""

from typing import Any

from openai import AsyncOpenAI, NotGiven, Omit, RequestOptions
from openai.resources.chat import AsyncCompletions
from openai.types.chat import ChatCompletion
from pydantic import ValidationError

_LEFT_OUT = (Omit, NotGiven)


class LeanCompletions(AsyncCompletions):
    def __init__(self, sdk: AsyncOpenAI) -> None:
        super().__init__(sdk)
        self._sdk = sdk
        base = sdk.base_url
        self._url = str(base.copy_with(raw_path=base.raw_path + b"chat/completions"))

    async def create(self, **arguments: Any) -> Any:
        body = {name: value for name, value in arguments.items() if type(value) not in _LEFT_OUT}
        if body.get("stream") or body.keys() & {"extra_query", "timeout"}:
            return await super().create(**arguments)
        options: RequestOptions = {
            "headers": body.pop("extra_headers", None) or {},
            "extra_json": body.pop("extra_body", None) or {},
            "security": {"bearer_auth": True},  # Never an admin key from the environment.
        }
        reply = await self._sdk.post(self._url, cast_to=object, body=body, options=options)
        if not isinstance(reply, dict):  # pydantic-ai reports it.
            return reply
        try:
            return ChatCompletion.model_validate(reply)
        except ValidationError:  # pydantic-ai is more lenient, and has the last word.
            return ChatCompletion.construct(**reply)
