"""`gunicorn app:server` reads this by itself."""

from mosaics.dashboard.gunicorn import *  # noqa: F403
