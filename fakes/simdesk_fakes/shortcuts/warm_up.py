"""Does, once in the fork server, the set-up that libraries put off until their first use.

Otherwise each fork would repeat it, which takes longer than a short case does. The SDKs build the validator of
each pydantic model and type when the first reply needs it, and each HTTP client loads the trusted certificates, which
no request to simdesk needs.
"""

from __future__ import annotations

import contextlib
import sys
from functools import reduce, wraps

from simdesk_fakes.on_import import on_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_adapted_types: list[object] = []
"""The types for which a pydantic `TypeAdapter` has been created, other than by an import."""


def observe(is_importing: Callable[[], bool]) -> None:
    """Starts to record what `observed` returns."""

    def watch_adapters(module: Any) -> None:
        def note(_: object, adapted: object) -> bool:
            if not is_importing():
                _adapted_types.append(adapted)
            return False

        _intercept_adapters(module.TypeAdapter, note)

    on_import("pydantic.type_adapter", watch_adapters)


def _intercept_adapters(adapter_class: Any, set_up: Callable[[Any, object], bool]) -> None:
    """Has `set_up` called with each new adapter that has no options, and its type. If it returns True, that is all."""
    original = adapter_class.__init__

    @wraps(original)
    def __init__(adapter: Any, *args: Any, **kwargs: Any) -> None:
        if not (len(args) == 1 and not kwargs and set_up(adapter, args[0])):
            # pydantic looks up forward references in the frame that is this far out, which is one more than usual.
            original(adapter, *args, **{**kwargs, "_parent_depth": kwargs.get("_parent_depth", 2) + 1})

    adapter_class.__init__ = __init__


def observed() -> dict[str, list[str]]:
    """Returns the set-up that this process has done, in the form that `perform` takes."""
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    built = [model for model in _subclasses(base) if vars(model).get("__pydantic_complete__")] if base else []
    return {
        "models": sorted({f"{model.__module__}:{model.__qualname__}" for model in built}),
        "types": sorted({*filter(None, map(_pickled, _adapted_types))}),
    }


def _pickled(value: object) -> str:
    import pickle

    try:
        return pickle.dumps(value).hex()
    except Exception:
        return ""


def _subclasses(base: type) -> Iterator[type]:
    subclass: type
    for subclass in type.__subclasses__(base):
        yield subclass
        yield from _subclasses(subclass)


def perform(work: dict[str, list[str]]) -> None:
    """Does the set-up that `observed` returned, as far as its modules are imported."""
    for name in work["models"]:
        module, _, path = name.partition(":")
        # A class may have been defined in a function, or in a module that only the forks import.
        with contextlib.suppress(Exception):
            model: Any = reduce(getattr, path.split("."), sys.modules[module])
            model.model_rebuild(raise_errors=False)
    if "pydantic.type_adapter" in sys.modules:
        _prepare_adapters(sys.modules["pydantic.type_adapter"].TypeAdapter, work["types"])
    on_import("ssl", lambda ssl: _defer_certificates(ssl.SSLContext))


def keep_freed_memory() -> None:
    """Has glibc reuse the memory of large requests. It would otherwise get new pages from the kernel for each one."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def _prepare_adapters(adapter_class: Any, pickled_types: list[str]) -> None:
    """Creates an adapter for each type. A new adapter for such a type then copies it."""
    import io
    import pickle

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            # A type from a module that only the forks import must not make the server import that.
            return reduce(getattr, name.split("."), sys.modules[module])

    ready = {}
    for pickled in pickled_types:
        with contextlib.suppress(Exception):
            adapted = Unpickler(io.BytesIO(bytes.fromhex(pickled))).load()
            if getattr(adapter := adapter_class(adapted), "pydantic_complete", False):
                # Unlike equality, the text tells `A | B` from `B | A`, and holds for a copy of a type's metadata.
                ready[repr(adapted)] = vars(adapter)

    def copy_prepared(adapter: Any, adapted: object) -> bool:
        vars(adapter).update(ready.get(repr(adapted), ()))
        return repr(adapted) in ready

    _intercept_adapters(adapter_class, copy_prepared)


def _defer_certificates(context_class: Any) -> None:
    """Has an `SSLContext` load its trusted certificates only when they are first needed."""

    def deferring(load: Callable[..., None]) -> Callable[..., None]:
        def defer(context: Any, *args: Any, **kwargs: Any) -> None:
            vars(context).setdefault("_deferred_loads", []).append((load, args, kwargs))

        return defer

    def after_loading(method: Callable[..., Any]) -> Callable[..., Any]:
        def load_and_call(context: Any, *args: Any, **kwargs: Any) -> Any:
            for load, load_args, load_kwargs in vars(context).pop("_deferred_loads", ()):
                load(context, *load_args, **load_kwargs)
            return method(context, *args, **kwargs)

        return load_and_call

    for name in ("load_verify_locations", "set_default_verify_paths"):
        setattr(context_class, name, deferring(getattr(context_class, name)))
    for name in ("wrap_socket", "wrap_bio", "get_ca_certs", "cert_store_stats"):
        setattr(context_class, name, after_loading(getattr(context_class, name)))
