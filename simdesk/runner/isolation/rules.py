"""Decides which hosts and sockets a harness may connect to, and words the message for each blocked connection.

Local services are allowed. Public hosts, model vendors, the user's proxies and gateways, and real displays and devices
are blocked, unless SIMDESK_ALLOW_HOSTS lists them. A gateway is a server of the user's that passes requests on to a
vendor.
"""

import _socket
import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from ipaddress import IPv6Address, ip_address, ip_network
from pathlib import Path
from urllib.parse import urlsplit

from simdesk.core.errors import InputError
from simdesk.core.trace.digest import BLOCKED_CONNECTION

ALLOW_HOSTS = "SIMDESK_ALLOW_HOSTS"
LOOPBACK_NETWORKS = ("127.0.0.0/8", "::1/128", "0.0.0.0/32", "::/128")
PRIVATE_NETWORKS = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")
PROXY_VARIABLE = re.compile(r"(.*_)?(https?|all|socks5?|grpc|ftp|wss?|npm_config|openai|anthropic)_proxy", re.I)
MODEL_SERVICE = re.compile(
    r"ANTHROPIC|CLAUDE|OPENAI|GEMINI|GENAI|VERTEX|BEDROCK|OPENROUTER|DASHSCOPE|DEEPSEEK|MISTRAL|GROQ|LLM(?!ENT)", re.I
)
"""Matches the name of a variable that concerns a model service. It does not match FULFILLMENT_URL or ENROLLMENT_URL."""

_LOOPBACK = [ip_network(network) for network in LOOPBACK_NETWORKS]
_PRIVATE = [ip_network(network) for network in PRIVATE_NETWORKS]
_METADATA_SERVICES = ("100.100.100.200", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254")
"""Private addresses that hand out cloud credentials. Other metadata services are link-local, and so not private."""
_VENDOR_HOST = re.compile(
    r"(.+\.)?(anthropic\.com|claude\.(ai|com)|openai\.com|chatgpt\.com|openrouter\.ai|x\.ai|mistral\.ai|groq\.com"
    r"|deepseek\.com|together\.(ai|xyz)|fireworks\.ai|cohere\.(ai|com)|moonshot\.(ai|cn)|dashscope[\w-]*\.aliyuncs\.com"
    r"|(openai|ai|cognitiveservices)\.azure\.com|bedrock[\w.-]*\.(amazonaws\.com|api\.aws)"
    r"|(generativelanguage|([\w-]+-)?aiplatform)\.googleapis\.com)"
)
"""Hosts that are blocked even if they resolve to a private address. Other public hosts are blocked by address."""
_DEVICE_SOCKET = re.compile(
    r"/\.X11-unix/X\d+$|/(wayland|eis|pipewire)-\d+$|/run/user/\d+/bus$|/dbus[-/]|/at-spi|ydotool|/sway-ipc\.|/hypr/"
    r"|/i3/ipc-socket|/usbmuxd$"
)
_DEVICE_VARIABLES = (
    "WAYLAND_DISPLAY",
    "DBUS_SESSION_BUS_ADDRESS",
    "AT_SPI_BUS_ADDRESS",
    "YDOTOOL_SOCKET",
    "SWAYSOCK",
    "I3SOCK",
    "ADB_SERVER_SOCKET",
)
_DNS_PORT = 53
_HTTP_PORT = 80
_HTTPS_PORT = 443
_ADB_SERVER_PORT = 5037
_ADB_DEVICE_PORT = 5555
_FIRST_X_PORT = 6000
_VNC_PORTS = range(5900, 5910)
_DEFAULT_PORTS = {"http": _HTTP_PORT, "https": _HTTPS_PORT}
_SOCKS_PORT = 1080
_MAX_RECENT_LOOKUPS = 8
_LISTENING_FLAGS = "00010000"
"""The Flags column of a listening socket in /proc/net/unix."""

_USE_BASE_URL = "take the model's URL from ANTHROPIC_BASE_URL, OPENAI_BASE_URL or GOOGLE_GEMINI_BASE_URL"
_USE_STAND_INS = "use xdotool from PATH, pyautogui or mss, or run the harness as a command with --x11"
_USE_SIMULATED_DEVICE = "use adb from PATH, or run the harness as a command and connect to $ANDROID_ADB_SERVER_PORT"


class ConnectionRules:
    """The rules for one harness. Each `..._refusal` method returns the message for the user, or None to allow."""

    def __init__(self, user_env: Mapping[str, str]) -> None:
        """`user_env` is the user's environment, which says where the real proxies, gateways and devices are."""
        entries = user_env.get(ALLOW_HOSTS, "").replace(",", " ").split()
        self.allows_any_host = "*" in entries
        self._allowed_paths = {os.path.realpath(entry) for entry in entries if entry.startswith("/")}
        self.allowed_hosts = [
            _parse_allowed_host(entry) for entry in entries if entry != "*" and not entry.startswith("/")
        ]
        self._relays = [*_relays(user_env)]
        self._device_paths = {path for name in _DEVICE_VARIABLES for path in _socket_paths(name, user_env)}
        self._display_ports = {_FIRST_X_PORT, *_VNC_PORTS}
        if display := re.search(r":(\d+)", user_env.get("DISPLAY", "")):
            self._display_ports.add(_FIRST_X_PORT + int(display[1]))
        adb = " ".join(user_env.get(name, "") for name in ("ANDROID_ADB_SERVER_PORT", "ADB_SERVER_SOCKET"))
        # The first variable holds a port, and the second `tcp:PORT` or `tcp:HOST:PORT`.
        self._adb_ports = {_ADB_SERVER_PORT, *map(int, re.findall(r"(?:^|tcp:(?:\S*:)?)(\d+)(?!\S)", adb))}
        self._preexisting_sockets = set(_listening_sockets())
        self._address_cache: dict[str, set[str]] = {}
        self._recent_lookups: list[str] = []
        """The names that the harness has resolved, the latest first."""

    def note_lookup(self, name: str) -> None:
        """Remembers that the harness has resolved `name`, so that a connection to its addresses can be named."""
        if not _is_address(name):
            self._recent_lookups = [
                name.lower(),
                *(other for other in self._recent_lookups[: _MAX_RECENT_LOOKUPS - 1] if other != name.lower()),
            ]

    def lookup_refusal(self, name: str, port: int) -> str | None:
        """Refuses a vendor's name before it is resolved, so that the outcome is the same with and without a network."""
        name = name.lower().rstrip(".")
        if _VENDOR_HOST.fullmatch(name) and not any(name == host for host, _ in self.allowed_hosts):
            return _blocked_message(_endpoint(name, port), _USE_BASE_URL)
        self.note_lookup(name)
        return None

    def host_refusal(self, host: str, port: int) -> str | None:
        """Checks a direct connection to `host`, which is an address or a name."""
        if _is_address(host):
            return self._address_refusal(_normalized(host), port)
        refusals = (self._address_refusal(address, port) for address in sorted(self._resolve(host)))
        return self.lookup_refusal(host, port) or next(filter(None, refusals), None)

    def tunnel_refusal(self, host: str, port: int) -> str | None:
        """Checks a tunnel through a proxy. A proxy may resolve names that this machine cannot, so those are public."""
        return self.host_refusal(host, port) or (None if self._resolve(host) else self.public_refusal(host, port))

    def public_refusal(self, host: str, port: int) -> str | None:
        """Checks a connection to a public host, which is refused unless the user has allowed it."""
        if self.allows_any_host or any(
            host == name and allowed_port in (None, port) for name, allowed_port in self.allowed_hosts
        ):
            return None
        advice = f"{_USE_BASE_URL}, or, if that host serves no model, set {ALLOW_HOSTS}="
        return _blocked_message(_endpoint(host, port), advice + _endpoint(host, port))

    def permits_datagram(self, host: str, port: int) -> bool:
        """Whether UDP to this address is allowed. Only port 443 is checked.

        Only HTTP/3 carries a model's API over UDP, and programs also connect UDP sockets just to find their own
        address.
        """
        return port != _HTTPS_PORT or not self.host_refusal(host, port)

    def socket_refusal(self, path: str) -> str | None:
        """Checks a connection to a Unix socket. The path of an abstract socket starts with a null character."""
        # /proc/net/unix writes that null character as @.
        path = "@" + path[1:] if path.startswith("\0") else os.path.realpath(path)
        bare_path = path.removeprefix("@")
        is_device = bare_path in self._device_paths or _DEVICE_SOCKET.search(bare_path)
        if bare_path in self._allowed_paths or not is_device:
            return None
        # A display or bus that started after the run began belongs to the harness or to --x11, so it is allowed.
        listeners = {(name, inode) for name, inode in _listening_sockets() if name.removeprefix("@") == bare_path}
        if listeners and listeners.isdisjoint(self._preexisting_sockets):
            return None
        if display := re.search(r"/\.X11-unix/X(\d+)$", bare_path):
            # X clients try TCP next, so block the display's port too.
            self._display_ports.add(_FIRST_X_PORT + int(display[1]))
            return _display_message(int(display[1]))
        return _blocked_message(f"the desktop session or device at {bare_path}", _USE_STAND_INS)

    def _address_refusal(self, address: str, port: int) -> str | None:
        """Checks a connection to a normalised IP address. The first rule that matches decides."""
        if port == _DNS_PORT:
            return None
        if any(
            allowed_port in (None, port) and self._reaches_host(host, address)
            for host, allowed_port in self.allowed_hosts
        ):
            return None
        is_loopback = any(ip_address(address) in network for network in _LOOPBACK)
        if port in self._adb_ports or (port == _ADB_DEVICE_PORT and not is_loopback):
            return _blocked_message(f"adb at {_endpoint(address, port)}", _USE_SIMULATED_DEVICE)
        if port in _VNC_PORTS:
            return _blocked_message(f"the VNC server at {_endpoint(address, port)}", _USE_STAND_INS)
        if port in self._display_ports:
            return _display_message(port - _FIRST_X_PORT)
        for variable, host, relay_port in self._relays:
            if port == relay_port and self._reaches_host(host, address):
                advice = f"{_USE_BASE_URL}, as simdesk sets them, and use no proxy"
                return _blocked_message(f"{_endpoint(host, port)}, the server in your {variable}", advice)
        # A local service is allowed. On the web's ports it may stand for a vendor's name, which is checked next.
        if is_loopback and port not in (_HTTP_PORT, _HTTPS_PORT):
            return None
        # Name the address by the latest lookup that leads to it, or else by /etc/hosts.
        names = [name for name in self._recent_lookups if address in self._resolve(name)][:1]
        names = names or [name for name, addresses in self._hosts_file.items() if address in addresses]
        if vendors := [*filter(_VENDOR_HOST.fullmatch, names)]:
            return _blocked_message(" or ".join(_endpoint(vendor, port) for vendor in vendors), _USE_BASE_URL)
        is_private = any(ip_address(address) in network for network in _PRIVATE) and address not in _METADATA_SERVICES
        # A private address is allowed except for HTTPS, which is how private endpoints, gateways and transparent
        # proxies lead to a vendor.
        if is_loopback or (is_private and port != _HTTPS_PORT):
            return None
        return self.public_refusal(names[0] if names else address, port)

    def _reaches_host(self, host: str, address: str) -> bool:
        """Whether a connection to `address` reaches `host`. One to 0.0.0.0 or :: goes to the loopback address."""
        addresses = self._resolve(host)
        return address in addresses or (address in ("0.0.0.0", "::") and not addresses.isdisjoint(("127.0.0.1", "::1")))

    def _resolve(self, host: str) -> set[str]:
        """Returns the addresses of `host`, or an empty set if it cannot be resolved."""
        if _is_address(host):
            return {_normalized(host)}
        # A vendor's name is resolved only if the harness has done so already, or the user allows it.
        may_look_up = host in self._recent_lookups or any(host == name for name, _ in self.allowed_hosts)
        if _VENDOR_HOST.fullmatch(host) and not may_look_up:
            return self._hosts_file.get(host, set())
        if host not in self._address_cache:
            try:
                # Call the C function, since `socket.getaddrinfo` is guarded during an in-process episode.
                self._address_cache[host] = {_normalized(str(info[4][0])) for info in _socket.getaddrinfo(host, None)}
            except (OSError, ValueError):
                self._address_cache[host] = set()
        return self._address_cache[host]

    @cached_property
    def _hosts_file(self) -> dict[str, set[str]]:
        """The addresses of each name in /etc/hosts. Looking up such a name sends no DNS query for simdesk to see."""
        hosts: dict[str, set[str]] = {}
        for line in _read_lines("/etc/hosts"):
            if (fields := line.partition("#")[0].lower().split()) and _is_address(fields[0]):
                for name in fields[1:]:
                    hosts.setdefault(name, set()).add(_normalized(fields[0]))
        return hosts


def is_loopback_host(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and any(ip_address(host) in network for network in _LOOPBACK))


def is_local_host(host: str) -> bool:
    """Whether `host` is a loopback or private host, as far as that can be told without resolving it.

    A name without a dot is taken for a container or a machine on the local network.
    """
    if not _is_address(host):
        return "." not in host
    return any(ip_address(host) in network for network in (*_LOOPBACK, *_PRIVATE))


def host_and_port(url: str) -> tuple[str, int | None] | None:
    """Returns the host and port of a URL, whose scheme may be missing. Returns None if it cannot be parsed."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"//{url}")
        if parts.hostname:
            return parts.hostname, parts.port
    return None


def _parse_allowed_host(entry: str) -> tuple[str, int | None]:
    """Parses one entry of SIMDESK_ALLOW_HOSTS into a host and an optional port."""
    parsed = (entry, None) if _is_address(entry) else host_and_port(entry)
    is_network_or_path = "/" in entry and "://" not in entry
    if not parsed or "*" in entry or is_network_or_path:
        raise InputError(f"{entry!r} is not a host, a host:port, the full path of a socket, or *", ALLOW_HOSTS)
    return parsed


def _relays(user_env: Mapping[str, str]) -> Iterator[tuple[str, str, int]]:
    """Yields the variable, host and port of each of the user's proxies and model gateways.

    These lead to a vendor even if their address is local.
    """
    for name, value in user_env.items():
        is_proxy = PROXY_VARIABLE.fullmatch(name)
        is_gateway = MODEL_SERVICE.search(name) and value.startswith(("http://", "https://"))
        if (is_proxy or is_gateway) and (parsed := host_and_port(value)):
            host, port = parsed
            yield name, host, port or _DEFAULT_PORTS.get(value.partition("://")[0], _SOCKS_PORT)


def _socket_paths(name: str, user_env: Mapping[str, str]) -> list[str]:
    """Returns the socket paths in the value of the variable `name`."""
    value = user_env.get(name, "")
    if name == "WAYLAND_DISPLAY" and value:
        value = str(Path(user_env.get("XDG_RUNTIME_DIR", "/"), value))
    return [os.path.realpath(path) for path in re.findall(r"/[^,;]*", value)]


def _listening_sockets() -> Iterator[tuple[str, str]]:
    """Yields the path and inode of each listening Unix socket."""
    # The columns are Num, RefCount, Protocol, Flags, Type, St, Inode and Path. An unnamed socket has no Path.
    for fields in (line.split(maxsplit=7) for line in _read_lines("/proc/net/unix")):
        if len(fields) == 8 and fields[3] == _LISTENING_FLAGS:
            yield fields[7], fields[6]


def _read_lines(path: str) -> list[str]:
    try:
        return os.fsdecode(Path(path).read_bytes()).splitlines()
    except OSError:
        return []


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _normalized(address: str) -> str:
    """Returns an IP address in canonical form: without a zone, and as IPv4 if it is IPv4-mapped."""
    parsed = ip_address(address.partition("%")[0])
    return str((parsed.ipv4_mapped or parsed) if isinstance(parsed, IPv6Address) else parsed)


def _endpoint(host: str, port: int) -> str:
    host = f"[{host}]" if ":" in host else host
    return f"{host}:{port}" if port else host


def _display_message(number: int) -> str:
    return _blocked_message(f"the real X display :{number}", _USE_STAND_INS)


def _blocked_message(destination: str, advice: str) -> str:
    # The harness chose the destination, so it may hold control characters.
    return f"{BLOCKED_CONNECTION} to {destination}; {advice}".encode("unicode_escape").decode()
