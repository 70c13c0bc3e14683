"""Real traffic sent through the provider: what the vendors counted and cached, beside what simdesk does."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import yaml

from simdesk.core.conversation import Reply
from simdesk.core.exchange import Exchange, Usage
from simdesk.core.gallery import Gallery
from simdesk.core.http import HttpRequest
from simdesk.provider.endpoint import Endpoint
from simdesk.wire.apis import api_at, responses
from simdesk.wire.fields import Field

DATA = Path(__file__).parents[3] / "shared" / "data"
_SECONDS_APART = 5


class Recorded(NamedTuple):
    path: str
    request: dict
    status: int
    response: dict
    headers: dict

    @property
    def api(self):
        return api_at(self.path)

    @property
    def reply(self) -> Reply:
        return self.api.read_reply(Field(self.response))

    @property
    def usage(self) -> Usage:
        return self.api.read_usage(Field(self.response))


def recordings(data: Path) -> list[Path]:
    return [*sorted((data / "cassettes").glob("*.yaml")), data / "logs" / "openai-responses-computer.json"]


def load(file: Path) -> list[Recorded]:
    text = file.read_text("utf-8")
    if file.suffix == ".json":
        return [_from_dotnet(entry) for entry in json.loads(text)["Entries"]]
    documents = list(yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    if interactions := documents[0].get("interactions"):
        return [_from_vcr(each["request"], each["response"]) for each in interactions]
    return [_from_httpmock(each["when"], each["then"]) for each in documents]


def _from_dotnet(entry: dict) -> Recorded:
    path = urlsplit(entry["RequestUri"]).path
    return Recorded(path, entry["RequestBody"], entry["StatusCode"], entry["ResponseBody"], {})


def _from_vcr(request: dict, response: dict) -> Recorded:
    path = urlsplit(request["uri"]).path
    return Recorded(path, request["parsed_body"], response["status"]["code"], response["parsed_body"], {})


def _from_httpmock(when: dict, then: dict) -> Recorded:
    request = json.loads(when["body"])
    response = _assembled(then["body"]) if request.get("stream") else json.loads(then["body"])
    headers = {header["name"]: str(header["value"]) for header in when["header"]}
    return Recorded(when["path"], request, then["status"], response, headers)


def _assembled(stream: str) -> dict:
    """The only recorded streams are Anthropic's, and hold nothing but text."""
    events = [json.loads(line.removeprefix("data:")) for line in stream.splitlines() if line.startswith("data:")]
    message = events[0]["message"]
    text = "".join(event["delta"]["text"] for event in events if event["type"] == "content_block_delta")
    closing = next(event for event in events if event["type"] == "message_delta")
    usage = message["usage"] | closing["usage"]
    return message | closing["delta"] | {"content": [{"type": "text", "text": text}], "usage": usage}


def replay(file: Path) -> Iterator[tuple[Recorded, Exchange]]:
    """The requests in order, to a provider with a cold cache whose model gives the recorded replies."""
    endpoint, our_ids = Endpoint(Gallery()), {}
    for number, real in enumerate(load(file), 1):
        body = real.request
        if previous := body.get("previous_response_id"):
            body = body | {"previous_response_id": our_ids[previous]}
        our_ids[real.response.get("id")] = responses.response_id(number)
        call = HttpRequest("POST", real.path, real.headers, json.dumps(body).encode())
        exchange = endpoint.receive(real.api, call, number, number * _SECONDS_APART)
        if not exchange.rejection:
            exchange = endpoint.answer(exchange, call, lambda prompt, real=real: real.reply)
        yield real, exchange


def read_share(usage: Usage) -> float:
    return usage.read / usage.prompt


def _figures(real: Recorded, ours: Exchange) -> list[str]:
    if real.status != 200 or ours.rejection:
        return [f"status {real.status}", f"status {ours.rejection.status if ours.rejection else 200}", "", "", ""]
    both = real.usage, ours.usage
    error = ours.usage.prompt / real.usage.prompt - 1
    return [*(f"{read_share(usage):.1%}" for usage in both), *(f"{usage.prompt:,}" for usage in both), f"{error:+.1%}"]


def main() -> None:
    if not DATA.is_dir():
        print("skipped: the cassettes are not beside this checkout")
        return
    print("| Recording | Request | Read, real | Read, simdesk | Prompt, real | Prompt, simdesk | Error |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for file in recordings(DATA):
        for real, ours in replay(file):
            print(f"| {' | '.join([file.stem, str(ours.number), *_figures(real, ours)])} |")
