import contextlib
import json
import socket
import subprocess
import sys

import httpx

from tests.provider import bodies


@contextlib.contextmanager
def served(folder, *words):
    command = [sys.executable, "-m", "simdesk", "serve", "--json", *words]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        try:
            with httpx.Client(base_url=json.loads(process.stdout.readline())["url"]) as client:
                yield client
        finally:
            process.terminate()
        assert (process.stdout.read(), process.wait()) == (b"", 0)


def test_the_provider_alone_answers_every_api_and_outlives_bad_bodies(tmp_path):
    routes = {
        "/v1/messages?beta=true": bodies.claude(),
        "/v1/chat/completions": bodies.chat(),
        "/v1/responses": bodies.responses(),
        "/v1beta/models/gemini-2.5-flash:generateContent": bodies.gemini(),
    }
    with served(tmp_path) as client:
        for _ in range(10):
            for path, body in routes.items():
                assert "message" in client.post(path, content=b"{").json()["error"]
                assert "not a real model" in client.post(path, json=body).text
        assert client.get("/v1/models/any").json()["id"] == "any"
    assert list(tmp_path.iterdir()) == []


def test_a_served_scenario_leaves_a_trace_to_check(tmp_path, cli):
    with served(tmp_path, "expense-form", "--fault", "overloaded@1") as client:
        assert client.get("/desktop/screenshot").content.startswith(b"\x89PNG")
        assert client.post("/v1/messages", json=bodies.claude()).status_code == 529
        assert client.post("/v1/messages", json=bodies.claude(bodies.user(bodies.result()))).status_code == 400
    assert cli("check", "simdesk-out/expense-form.simtrace", "--json").verdict("request.valid")["request"] == 2


def test_a_port_in_use_exits_3(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("serve", "--port", taken.getsockname()[1])
    assert outcome.status == 3 and "cannot listen" in outcome.err
