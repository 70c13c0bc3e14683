"""A place for Unix sockets, whose paths may be only about a hundred bytes long."""

import os
import tempfile

_LONGEST_PARENT = 60


def socket_folder() -> tempfile.TemporaryDirectory[str]:
    usual = tempfile.gettempdir()
    parent = usual if len(os.fsencode(usual)) <= _LONGEST_PARENT else "/tmp"
    return tempfile.TemporaryDirectory(prefix="simdesk-", dir=parent)
