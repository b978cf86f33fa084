"""Name processes, and tell whether they are still there."""

import functools
import os
import socket
import threading
import time

_LOOK_SECONDS = 0.5  # between looks at the parent: shorter ends an orphan sooner, and wakes more

working: list[str] = []  # the names under which this process is running trials


def own_name(token: str) -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{token}"


def local_pid(name: str) -> int | None:
    """Return the id of the process with this name, if it ran on this machine."""
    host, _, pid = name.rpartition(":")[0].rpartition(":")
    return int(pid) if host == socket.gethostname() and pid.isdecimal() else None


def is_dead(name: str) -> bool:
    """Say yes only where it is certain; a worker elsewhere may be in the middle of a long fit."""
    pid = local_pid(name)
    if os.name != "posix" or pid is None:
        return False
    if pid == os.getpid():  # a restarted container gives its script the same id again
        return name not in working
    try:
        os.kill(pid, 0)  # signal 0 only asks whether the process exists
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False


@functools.cache
def end_with(parent: int) -> None:
    """End this process, busy or idle, once the process that started it is gone."""

    def watch() -> None:
        while os.getppid() == parent:  # an orphan is given a new one
            time.sleep(_LOOK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
