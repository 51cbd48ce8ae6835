"""The adapter for OpenAI, which gets Responses, and for compatible servers, which get Chat Completions."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from typing import Any

import openai

from jingu.platform.models import openai_chat, openai_responses
from jingu.platform.models.adapter import NO_KEY, UNREADABLE, Answer, Failure, Quirk
from jingu.platform.models.request import Request
from jingu.platform.models.settings import Endpoint, Target
from jingu.platform.models.transport import TIMEOUT, TransportError, http_client, lost


class OpenAIApi:
    def __init__(self, endpoint: Endpoint) -> None:
        self._official = endpoint.official
        self._client = openai.AsyncOpenAI(
            api_key=endpoint.key or NO_KEY,
            base_url=endpoint.url,
            max_retries=0,
            timeout=TIMEOUT,
            http_client=http_client(endpoint),
        )

    async def close(self) -> None:
        await self._client.close()

    async def send(
        self, target: Target, request: Request, quirks: frozenset[Quirk]
    ) -> AsyncGenerator[str | Answer, None]:
        api = openai_responses if self._official or "needs_responses" in quirks else openai_chat
        body, reader = api.body(target, request, quirks), api.Reader()
        try:
            # The SDK's `create` sends the same, but its typed copies cost megabytes and milliseconds.
            response: Any = await self._client.post(
                api.PATH,
                body=body,
                options={"security": {"bearer_auth": True}},
                cast_to=object,
                stream=request.stream,
                stream_cls=openai.AsyncStream[object],
            )
            if request.stream:
                async with response:
                    async for event in response:
                        if piece := reader.take_event(event):
                            yield piece
                if not reader.finish:
                    raise Failure("broken", "the stream ended before the answer did")
            else:
                reader.take_whole(response)
            yield reader.answer()
        except openai.APIStatusError as error:
            raise Failure.refusal(error.status_code, error.body, error.response.headers) from error
        except (openai.APIError, TransportError) as error:
            raise lost(error) from error
        except UNREADABLE as error:
            raise Failure("unreadable", "it is not a chat completion") from error

    def suspects(self, request: Request, failure: Failure) -> list[Quirk]:
        # Some servers refuse a response format without saying what it is that they refuse.
        unexplained = not self._official and failure.status in (400, 422, 500)
        returned = [name for turn in request.turns for name in turn.get("opaque", {}).get("message", ())]
        signs: dict[Quirk, object] = {
            "thinks": failure.blames("output limit was reached"),
            "other_cap_field": failure.blames("max_completion_tokens")
            or (failure.blames("max_tokens") and failure.blames("unsupported", "not supported")),
            "no_stream_usage": request.stream and failure.blames("stream_options"),
            "no_forced_tool": request.force_tool and failure.blames("tool_choice"),
            "no_reasoning_with_tools": request.tools and failure.blames("reasoning_effort"),
            "needs_responses": failure.blames("reasoning_effort", "/responses", "responses api"),
            "needs_reasoning": failure.blames("reasoning_content") and failure.blames("missing", "must"),
            "needs_signature": failure.blames("thought_signature"),
            "no_thinking_back": failure.blames("encrypted", *returned),
            "no_json_schema": request.schema and (unexplained or failure.blames("response_format", "schema")),
            "no_json_mode": request.json
            and (unexplained or failure.blames("response_format", "json_object")),
        }
        return [quirk for quirk, seen in signs.items() if seen]
