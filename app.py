"""The dashboard: `python app.py` on this machine, or `gunicorn app:server` for others."""

from mosaics.dashboard.server import create_server, serve

server = create_server()

if __name__ == "__main__":
    serve(server)
