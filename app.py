"""The dashboard: `python app.py`, or `app:server` for a WSGI server."""

from mosaics.dashboard.server import create_app, serve

app = create_app()
server = app.server

if __name__ == "__main__":
    serve(app)
