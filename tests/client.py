"""Talks to the dashboard as its script in the browser does, over any `post(path, json=…)`."""

import contextlib
import json
import os
import socket
import subprocess
import time
import urllib.request

from mosaics.dashboard.controls import controls_of
from mosaics.engine import Settings

STORES = ("run", "layer", "marks", "later")


def callback(outputs, inputs, state=()):
    """A callback's request. Outputs are (id, property), and the others have a value too."""

    def named(id_, prop):
        return f"{json.dumps(id_, separators=(',', ':')) if isinstance(id_, dict) else id_}.{prop}"

    def given(items):
        return [
            item
            if isinstance(item, list)
            else dict(zip(("id", "property", "value"), item, strict=False))
            for item in items
        ]

    several = len(outputs) > 1
    joined = "...".join(named(*output) for output in outputs)
    return {
        "output": f"..{joined}.." if several else joined,
        "outputs": given(outputs) if several else given(outputs)[0],
        "inputs": given(inputs),
        "state": given(state),
        "changedPropIds": [named(*inputs[0][:2])],
    }


def poll(dataset, panel, page="mosaic", tab="tab", turn=1, **settings):
    request = {"tab": tab, "turn": turn, "dataset": dataset, "page": page, "go": True}
    request["controls"] = controls_of(Settings(**settings), panel)
    return callback(
        [(name, "data") for name in ("status", *STORES)],
        [("request", "data", request), ("tick", "data", 0)],
        [(name, "data", None) for name in STORES],
    )


def post(address, body):
    """Each store that a callback sets, by name."""
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(
        f"{address}_dash-update-component", json.dumps(body).encode(), headers
    )
    with urllib.request.urlopen(request, timeout=60) as reply:
        return {name: props.get("data") for name, props in json.load(reply)["response"].items()}


def until(check, seconds=120):
    end = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < end, "timed out"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextlib.contextmanager
def running(*command, log=subprocess.DEVNULL, cwd=None, **variables):
    with subprocess.Popen(
        list(map(str, command)), stdout=log, stderr=log, cwd=cwd, env=os.environ | variables
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(3)
            process.kill()
