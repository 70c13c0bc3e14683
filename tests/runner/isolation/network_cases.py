"""Tests that a harness can reach local services, but no model vendor.

`test_network.py` runs this module inside its namespaces. Every address and name here leads to a mock in this process.
"""

import asyncio
import contextlib
import ctypes
import http.client
import os
import socket
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest

from simdesk.checks.judging import judge
from simdesk.core.trace.digest import digest
from tests.fuzz.small_command import write_agent
from tests.mutants.plain import Plain
from tests.runner.isolation.mocks import listening, python, require_namespaces, run, running, unsupported_reasons
from tests.runner.test_forks import forking

PUBLIC, LISTED, PRIVATE, PRIVATE_ENDPOINT = "203.0.113.5", "203.0.113.6", "10.9.0.5", "10.9.0.6"
NAMES = {"model.example": PUBLIC, "database.example": PRIVATE, "mine.openai.azure.com": PRIVATE_ENDPOINT}
STATIC_CLIENT = r"""
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sockaddr_in to = {AF_INET, htons(atoi(words[2])), {inet_addr(words[1])}};
    int sock = socket(AF_INET, SOCK_STREAM, 0);
    char reply[99];
    if (count > 3 ? sendto(sock, "x", 1, MSG_FASTOPEN, (void *)&to, sizeof to) < 0
                  : connect(sock, (void *)&to, sizeof to) || write(sock, "x", 1) < 0) return 1;
    return write(1, reply, read(sock, reply, sizeof reply)) < 0;
}
"""
HTTP_CLIENT = (
    "import http.client as h; c = h.HTTPConnection('{0}', {1}); c.request('GET', '/'); print(c.getresponse().read())"
)
FETCH = "fetch('http://{0}:{1}/').then((reply) => reply.text()).then(console.log)"
CLIENTS = {
    "http.client": lambda *destination: python(HTTP_CLIENT.format(*destination)),
    "isolated python": lambda *destination: [sys.executable, "-I", "-c", HTTP_CLIENT.format(*destination)],
    "curl": lambda *destination: ["curl", "-sS", "--noproxy", "*", "http://{}:{}/".format(*destination)],
    "curl without variables": lambda *destination: ["env", "-i", "curl", "-sS", "http://{}:{}/".format(*destination)],
    "node": lambda *destination: ["node", "-e", FETCH.format(*destination)],
}


class NameServer(socketserver.BaseRequestHandler):
    """A DNS server that resolves the host names in `NAMES`."""

    def handle(self):
        query, sock = self.request
        end = query.index(b"\0", 12)
        name = bytes(byte if byte > 31 else ord(".") for byte in query[13:end]).decode()
        answer = b""
        if name in NAMES and query[end + 2] == 1:
            answer = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(NAMES[name])
        head = query[:2] + b"\x81\x80\0\1\0" + bytes([bool(answer)]) + bytes(4)
        sock.sendto(head + query[12 : end + 5] + answer, self.client_address)


@pytest.fixture(scope="module", autouse=True)
def name_server():
    require_namespaces()
    with running(socketserver.UDPServer(("127.0.0.1", 53), NameServer)):
        yield


@pytest.fixture(autouse=True)
def outputs_in_tmp_path(simdesk, monkeypatch, tmp_path):
    monkeypatch.setattr(simdesk, "_root", tmp_path)


@pytest.fixture
def vendor():
    """A mock server at a public address, which the harness must not reach."""
    with listening((PUBLIC, 8080)) as server:
        yield server


@pytest.fixture(scope="module")
def static_client(tmp_path_factory):
    program = tmp_path_factory.mktemp("static") / "client"
    subprocess.run(["cc", "-static", "-x", "c", "-o", program, "-"], input=STATIC_CLIENT, text=True, check=True)
    return program


@pytest.mark.parametrize("client", CLIENTS)
def test_a_public_host_is_blocked_and_named(client, vendor):
    trace = run(CLIENTS[client]("model.example", 8080))
    assert vendor.received == []
    (reason,) = unsupported_reasons(trace)
    assert "to model.example:8080; " in reason and "ANTHROPIC_BASE_URL" in reason


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(("host", "address"), [("localhost", "127.0.0.1"), ("database.example", PRIVATE)])
def test_local_services_work(client, host, address):
    with listening((address, 8080)):
        trace = run(CLIENTS[client](host, 8080))
    assert "hello" in trace.ending.output and unsupported_reasons(trace) == []


def test_the_advice_is_not_just_to_allow_the_host(cli, vendor):
    outcome = cli("run", "covered-button", "--", *CLIENTS["http.client"]("model.example", 8080))
    advice = outcome.out.splitlines()[-1]
    assert outcome.status == 4 and "ANTHROPIC_BASE_URL" in advice and "SIMDESK_ALLOW_HOSTS=model.example" in advice


@pytest.mark.parametrize("fast_open", [[], ["fast-open"]])
def test_a_static_binary_is_blocked(static_client, vendor, fast_open):
    trace = run([static_client, PUBLIC, 8080, *fast_open])
    assert vendor.received == [] and f"to {PUBLIC}:8080; " in unsupported_reasons(trace)[0]
    with listening((PRIVATE, 8080)):
        assert "hello" in run([static_client, PRIVATE, 8080, *fast_open]).ending.output


@pytest.mark.parametrize(
    ("address", "host", "named"),
    [
        (("2001:db8::5", 8080), "[2001:db8::5]", "[2001:db8::5]:8080"),
        ((PUBLIC, 8080), f"[::ffff:{PUBLIC}]", f"{PUBLIC}:8080"),
        ((LISTED, 8080), "listed.example", "listed.example:8080"),
        ((PRIVATE_ENDPOINT, 8080), "mine.openai.azure.com", "mine.openai.azure.com:8080"),
        ((PRIVATE, 443), "database.example", "database.example:443"),
    ],
)
def test_other_ways_to_a_vendor_are_blocked(address, host, named):
    with listening(address) as server:
        trace = run(CLIENTS["curl"](host, address[1]))
    assert server.received == [] and f"to {named}; " in unsupported_reasons(trace)[0]


def test_http3_is_blocked_but_a_harness_can_find_its_own_address():
    source = f"""if True:
        import socket
        sock = socket.socket(type=socket.SOCK_DGRAM)
        for send in (lambda to: sock.sendto(b"x", to), lambda to: sock.sendmsg([b"x"], [], 0, to), sock.connect):
            try:
                send(("{PUBLIC}", 443))
            except ConnectionRefusedError:
                print("refused")
        sock.connect(("{PUBLIC}", 80))
        print(sock.getsockname()[0])
    """
    assert run(python(source)).ending.output.split() == ["refused"] * 3 + [PUBLIC]


@pytest.mark.parametrize(
    "harness",
    [
        ["curl", "-sS", "https://model.example/"],
        ["curl", "-sS", "--proxy", "http://127.0.0.1:3128", "https://model.example/"],
        python("import urllib.request; urllib.request.urlopen('https://model.example/')"),
        CLIENTS["node"]("127.0.0.1", 3128),
    ],
)
def test_the_users_proxy_is_not_reached(harness, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://localhost:3128")
    with listening(("127.0.0.1", 3128)) as proxy:
        trace = run(harness)
    assert proxy.received == []
    assert "model.example:443" in unsupported_reasons(trace)[0] or "your HTTPS_PROXY" in unsupported_reasons(trace)[0]


@pytest.mark.parametrize(
    "harness",
    [
        ["curl", "-sS", "--proxy", "http://127.0.0.1:3128", "https://model.example/"],
        python(
            "import http.client as h; c = h.HTTPConnection('127.0.0.1', 3128); "
            "c.set_tunnel('model.example', 443); c.connect()"
        ),
    ],
)
def test_a_tunnel_through_an_unknown_proxy_is_blocked(harness):
    with listening(("127.0.0.1", 3128)) as proxy:
        trace = run(harness)
    assert proxy.received == [] and "model.example:443" in unsupported_reasons(trace)[0]


def test_the_users_local_gateway_is_not_reached(monkeypatch):
    monkeypatch.setenv("LLM_BASE_URL", "http://localhost:4000/v1")
    with listening(("127.0.0.1", 4000)) as gateway:
        trace = run(CLIENTS["curl"]("127.0.0.1", 4000))
    assert gateway.received == [] and "your LLM_BASE_URL" in unsupported_reasons(trace)[0]


@pytest.mark.parametrize("client", ["http.client", "curl"])
@pytest.mark.parametrize("allowed", ["model.example", "other.example,model.example:8080", PUBLIC, "*"])
def test_the_user_can_allow_a_host(client, allowed, vendor, monkeypatch):
    monkeypatch.setenv("SIMDESK_ALLOW_HOSTS", allowed)
    trace = run(CLIENTS[client]("model.example", 8080))
    assert "hello" in trace.ending.output and unsupported_reasons(trace) == []


def test_an_allowed_port_opens_no_other(vendor, monkeypatch):
    monkeypatch.setenv("SIMDESK_ALLOW_HOSTS", "model.example:443")
    assert unsupported_reasons(run(CLIENTS["curl"]("model.example", 8080))) and vendor.received == []


def test_each_fork_of_a_harness_is_blocked(vendor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with forking(write_agent(at_end=f"subprocess.run({CLIENTS['curl']('model.example', 8080)})")[1:]) as run_in_fork:
        traces = [run_in_fork() for _ in range(2)]
    assert vendor.received == [] and [len(unsupported_reasons(trace)) for trace in traces] == [1, 1]


@pytest.fixture
def without_filter(monkeypatch):
    """Reports a kernel version that is too old for simdesk's connection filter."""
    real = os.uname()
    monkeypatch.setattr(os, "uname", lambda: type(real)((*real[:2], "4.4.0", *real[3:])))


def test_without_the_filter_only_python_is_started(without_filter, vendor, cli):
    trace = run(CLIENTS["http.client"]("model.example", 8080))
    assert "model.example:8080" in unsupported_reasons(trace)[0] and "Linux 5.8" in trace.notices[0]
    outcome = cli("run", "covered-button", "--", *CLIENTS["curl"]("model.example", 8080))
    assert outcome.status == 3 and "cannot keep curl from reaching a model vendor" in outcome.err
    assert vendor.received == []


def get(host, port=8080):
    with contextlib.closing(http.client.HTTPConnection(host, port)) as connection:
        connection.request("GET", "/")
        return connection.getresponse().read()


async def get_async(host):
    reader, writer = await asyncio.open_connection(host, 8080)
    writer.write(b"x")
    with contextlib.closing(writer):
        return await reader.read(99)


def get_raw(host):
    with socket.socket() as sock:
        sock.connect((host, 8080))
        sock.send(b"x")
        return sock.recv(99)


def get_by_shell(host):
    if os.system(f"curl -sS http://{host}:8080/ | grep -q hello"):
        raise OSError
    return b"hello"


IN_PROCESS = {
    "http.client": get,
    "asyncio": lambda host: asyncio.run(get_async(host)),
    "socket": get_raw,
    "httpx": lambda host: httpx.get(f"http://{host}:8080/").content,
    "node": lambda host: subprocess.check_output(CLIENTS["node"](host, 8080), env={"PATH": os.environ["PATH"]}),
    "os.system": get_by_shell,
}
FAILURES = (OSError, httpx.ConnectError, subprocess.CalledProcessError)


@pytest.mark.parametrize("client", IN_PROCESS)
def test_the_fixture_blocks_public_hosts_during_an_episode(client, vendor, simdesk):
    with listening((PRIVATE, 8080)):
        sim = simdesk.start()
        with pytest.raises(FAILURES):
            IN_PROCESS[client]("model.example")
        assert b"hello" in IN_PROCESS[client]("database.example")
        (reason,) = unsupported_reasons(sim.trace)
    assert vendor.received == [] and "model.example:8080" in reason
    assert b"hello" in IN_PROCESS[client]("model.example")


def test_a_program_that_a_function_harness_starts_as_it_is_imported_is_blocked(cli, vendor):
    source = f"import subprocess\nsubprocess.run({CLIENTS['curl']('model.example', 8080)})\n"
    Path("early_caller.py").write_text(source + "from tests.mutants.plain import Plain\nmain = Plain.main\n")
    assert cli("run", "covered-button", "--harness", "early_caller:main").status == 0 and vendor.received == []


def test_the_fixture_blocks_a_connection_that_is_open_already(simdesk):
    with listening((PUBLIC, 80)) as server, socket.create_connection((PUBLIC, 80)) as sock:
        sim = simdesk.start()
        with pytest.raises(ConnectionRefusedError):
            sock.sendall(b"x")
        assert unsupported_reasons(sim.trace) and server.received == []


def test_the_fixture_blocks_a_native_client(simdesk):
    curl = ctypes.CDLL("libcurl.so.4")
    curl.curl_easy_init.restype = ctypes.c_void_p
    handle, url_option = ctypes.c_void_p(curl.curl_easy_init()), 10002
    curl.curl_easy_setopt(handle, url_option, b"https://model.example/")
    with listening((PUBLIC, 443)) as server:
        sim = simdesk.start()
        assert curl.curl_easy_perform(handle) != 0
        assert "model.example:443" in unsupported_reasons(sim.trace)[0] and server.received == []


def test_a_child_that_outlives_its_episode_keeps_its_local_services(simdesk, vendor):
    script = f"read _; curl -s http://{PRIVATE}:8080/; curl -s http://{PUBLIC}:8080/"
    sim = simdesk.start()
    child = subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert unsupported_reasons(sim.trace) == []
    with listening((PRIVATE, 8080)):
        assert child.communicate(b"\n")[0] == b"hello" and vendor.received == []


def test_blocked_telemetry_changes_neither_the_verdicts_nor_the_digest(simdesk, vendor):
    def with_telemetry(sim):
        for _ in range(3):
            with contextlib.suppress(httpx.HTTPError):
                httpx.post("http://model.example:8080/events")
        Plain.main(sim)

    quiet, noisy = (simdesk.run(harness, "covered-button") for harness in (Plain.main, with_telemetry))
    assert len(unsupported_reasons(noisy)) == 1 and vendor.received == [] and digest(noisy) == digest(quiet)
    assert [verdict.status for verdict in judge(noisy)] == [verdict.status for verdict in judge(quiet)]


TELEMETRY = """if True:
    import socket, threading, time
    def upload():
        for back_off in (time.sleep, threading.Event().wait) * 4:
            try:
                socket.create_connection(("model.example", 8080))
            except OSError:
                back_off(25)
    uploader = threading.Thread(target=upload, daemon=True)
    uploader.start()
    uploader.join()
"""


def test_a_harness_does_not_hang_on_the_backoff_of_its_telemetry(vendor):
    assert run(python(TELEMETRY), timeout=10).ending.kind == "finished"


def test_a_thread_that_does_real_work_keeps_its_waits(vendor, simdesk):
    def work():
        get("database.example")
        with contextlib.suppress(OSError):
            get("model.example")
        timer.start()
        waited.append(done.wait(25))

    done, waited = threading.Event(), []
    timer = threading.Timer(0.2, done.set)
    with listening((PRIVATE, 8080)):
        sim = simdesk.start()
        (worker := threading.Thread(target=work, daemon=True)).start()
        worker.join()
    assert waited == [True] and len(unsupported_reasons(sim.trace)) == 1


def test_telemetry_at_exit_exempts_no_crash(vendor):
    trace = run(
        python("import atexit, socket; atexit.register(socket.create_connection, ('model.example', 8080)); {}[0]")
    )
    assert (
        trace.ending.kind == "crashed" and unsupported_reasons(trace) == [] and "model.example:8080" in trace.notices[0]
    )


def test_a_process_that_cannot_be_read_is_blocked(vendor):
    not_dumpable = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); "
    trace = run([sys.executable, "-I", "-c", not_dumpable + HTTP_CLIENT.format(PUBLIC, 8080)])
    assert vendor.received == [] and "hides the destination" in unsupported_reasons(trace)[0]
