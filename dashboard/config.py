"""How a deployment is set up. Everything comes from the environment; docs/hosting.md lists it."""

import math
import os
import re
from dataclasses import dataclass, field

from mosaics.engine import InputError

LOOPBACK = ("127.0.0.1", "localhost", "::1")
UNGUARDED = (
    "Mosaics will not serve others without access control, since data are often licensed. Set "
    "MOSAICS_PASSWORD, or MOSAICS_PUBLIC=1 to show only the data sets marked public. "
    "`mosaics serve` serves this machine alone and needs neither."
)
_SHORTEST_PASSWORD, _HOSTED_SECONDS = 8, 1800


@dataclass(frozen=True)
class Config:
    password: str = field(default="", repr=False)
    viewer_password: str = field(default="", repr=False)
    public: bool = False
    hosts: tuple[str, ...] = ()
    prefix: str = "/"
    proxies: int = 0
    broker: str = field(default="", repr=False)
    max_seconds: float = math.inf

    @classmethod
    def from_environment(cls) -> "Config":
        def get(name: str) -> str:
            return os.environ.get(f"MOSAICS_{name}", "")

        def matching(name: str, pattern: str, what: str) -> str:
            if (value := get(name).strip()) and not re.fullmatch(pattern, value, re.I):
                raise InputError(f"MOSAICS_{name} should be {what}.")
            return value

        owner, viewer = get("PASSWORD"), get("VIEWER_PASSWORD")
        if any(0 < len(password) < _SHORTEST_PASSWORD for password in (owner, viewer)):
            raise InputError(f"A password should have at least {_SHORTEST_PASSWORD} characters.")
        if owner and owner == viewer:
            raise InputError("MOSAICS_VIEWER_PASSWORD should differ from MOSAICS_PASSWORD.")
        public = matching("PUBLIC", "0|1|true|false", "1 or 0").lower() in ("1", "true")
        hosts = matching("HOSTS", r"[\w.\-, ]+", "host names without ports, between commas")
        prefix = matching("PREFIX", r"[\w/-]+", "a path such as /mosaics").strip("/")
        seconds = matching("MAX_SECONDS", r"[1-9]\d*", "a whole number of seconds")
        return cls(
            owner,
            viewer,
            public,
            tuple(hosts.lower().replace(",", " ").split()),
            f"/{prefix}/" if prefix else "/",
            int(matching("PROXIES", r"\d", "the number of proxies in front") or 0),
            matching("BROKER", r"rediss?://\S+", "an address such as redis://localhost:6379/0"),
            float(seconds or (_HOSTED_SECONDS if owner or viewer or public else math.inf)),
        )

    @property
    def guarded(self) -> bool:
        return bool(self.password or self.viewer_password or self.public)
