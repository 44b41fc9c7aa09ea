"""Who gets what from the server, route by route and callback by callback."""

import io
import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import pandas as pd
import pytest
from client import callback, free_port, listens, poll, running, until
from samples import COMMAND

from mosaics.dashboard import access
from mosaics.dashboard.run import Run
from mosaics.dashboard.server import create_server
from mosaics.engine import Settings, save, simulate
from mosaics.engine.data import store

ROOT, UPDATE, DRAFT = Path(__file__).parents[2], "/_dash-update-component", "a" * 32
GUNICORN = Path(sys.executable).with_name("gunicorn")
PANEL, OPTIONS = simulate(120, 40, 6), {"depth": 2, "min_leaf": 10}
PASSWORDS = {"PASSWORD": "the owner's", "VIEWER_PASSWORD": "the viewer's"}


@pytest.fixture
def serve(monkeypatch):
    def made(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"MOSAICS_{name}", value)
        servers.append(create_server())
        return servers[-1]

    servers = []
    save(PANEL, "secret")
    yield made
    for server in servers:
        server.extensions["mosaics"].jobs.close()


def logged_in(server, password):
    client = server.test_client()
    reply = client.post("/evidence?depth=2", data={"password": password})
    assert (reply.status_code, reply.location) == (303, "?depth=2")
    assert (
        "HttpOnly" in reply.headers["Set-Cookie"] and "SameSite=Lax" in reply.headers["Set-Cookie"]
    )
    return client


def status(client, dataset, **settings):
    def settled():
        found = client.post(UPDATE, json=poll(dataset, PANEL, **OPTIONS | settings)).json[
            "response"
        ]
        return found["status"]["data"]["state"] != "running" and found["status"]["data"]

    return until(settled)


def every_callback(client, value):
    """A request for each server callback, with `value(id)` in each input and state."""
    for spec in client.get("/_dash-dependencies").json:
        if spec["clientside_function"]:
            continue

        def filled(id_, prop, **more):
            if "ALL" in id_:
                return []
            own = json.loads(id_) if id_.startswith("{") else id_
            return {"id": own, "property": prop, **more}

        outputs = [filled(*name.rsplit(".", 1)) for name in spec["output"].strip(".").split("...")]
        inputs, state = (
            [filled(d["id"], d["property"], value=value(d["id"])) for d in spec[k]]
            for k in ("inputs", "state")
        )
        several = spec["output"].startswith("..")
        yield {
            "output": spec["output"],
            "outputs": outputs if several else outputs[0],
            "inputs": inputs,
            "state": state,
            "changedPropIds": [f"{spec['inputs'][0]['id']}.{spec['inputs'][0]['property']}"],
        }


def test_without_the_password_every_route_and_callback_refuses(serve):
    server = serve(**PASSWORDS)
    stranger, owner = server.test_client(), logged_in(server, PASSWORDS["PASSWORD"])
    rules = list(server.url_map.iter_rules())
    assert len(rules) > 8
    for rule in rules:
        for method in rule.methods:
            path = rule.rule.replace("<", "").replace(">", "")
            assert stranger.open(path, method=method).status_code == 401, (method, path)
    requests = list(every_callback(owner, lambda _: None))
    assert len(requests) > 60
    assert {stranger.post(UPDATE, json=body).status_code for body in requests} == {401}
    assert 'type="password"' in stranger.get("/?data=secret", headers={"Accept": "text/html"}).text
    assert stranger.get("/healthz").text == "ok"
    assert status(owner, "secret")["state"] == "done"
    owner.post("/logout")
    assert owner.get("/_dash-layout").status_code == 401


def test_a_changed_password_ends_sessions_and_a_restart_does_not(serve):
    cookie = logged_in(serve(**PASSWORDS), PASSWORDS["PASSWORD"]).get_cookie("mosaics").value
    for password, code in ((PASSWORDS["PASSWORD"], 200), ("another one", 401)):
        client = serve(PASSWORD=password).test_client()
        client.set_cookie("mosaics", cookie)
        assert client.get("/_dash-layout").status_code == code


def test_failed_logins_are_limited_by_address(serve):
    client = serve(**PASSWORDS).test_client()

    def attempt(password, address="10.0.0.1", **headers):
        where = {"REMOTE_ADDR": address}
        return client.post(
            "/login", data={"password": password}, environ_base=where, headers=headers
        ).status_code

    assert [attempt("wrong", **{"X-Forwarded-For": f"10.1.1.{i}"}) for i in range(11)] == [
        401
    ] * 10 + [429]
    assert (attempt(PASSWORDS["PASSWORD"]), attempt(PASSWORDS["PASSWORD"], "10.0.0.2")) == (
        429,
        303,
    )


def test_a_viewer_explores_but_changes_nothing(serve, home):
    server = serve(**PASSWORDS)
    viewer = logged_in(server, PASSWORDS["VIEWER_PASSWORD"])
    assert status(viewer, "secret")["state"] == "done"
    upload = f"/upload/{DRAFT}?name=p.csv&offset=0&size=3"
    assert {viewer.put(upload, data="a,b").status_code, viewer.delete(upload).status_code} == {403}
    words = ("import-", "dataset.", "public.children", "paper-note", "manage-problem")
    changing = [
        body
        for body in every_callback(viewer, lambda id_: "secret" if id_ == "dataset" else "1")
        if any(word in body["output"] for word in words) and "import-notes" not in body["output"]
    ]
    assert len(changing) == 9
    assert {viewer.post(UPDATE, json=body).status_code for body in changing} == {403}
    assert store.names() == ["secret"] and not (home / "uploads").exists()
    owner = logged_in(server, PASSWORDS["PASSWORD"])
    assert owner.put(upload, data="a,b").status_code == 204
    for name in ("../p.csv", "..", "/etc/p.csv", "a\\b.csv"):
        assert owner.put(upload.replace("p.csv", name), data="a,b").status_code == 400
    assert [path.name for path in home.rglob("*.csv")] == ["p.csv"]


def test_the_public_reaches_only_public_data_and_no_rows(serve):
    server = serve(PUBLIC="1", **PASSWORDS)
    visitor, owner = server.test_client(), logged_in(serve(PUBLIC="0"), PASSWORDS["PASSWORD"])
    assert status(owner, "secret", page="portfolios")["state"] == "done"  # so that all is cached
    run = Run("secret", Settings(**OPTIONS)).for_browser()
    shown = {"selected": "1-2", "regime": "0", "dataset": "secret", "layer": run}
    shown |= {json.dumps({"option": k}, separators=(",", ":")): v for k, v in OPTION_VALUES.items()}

    def replies(run):
        def value(id_):
            return run if "due" in id_ else shown.get(id_)

        bodies = [
            b
            for b in every_callback(visitor, value)
            if "due" in str(b["inputs"][0]) or b["output"] == "facts.data"
        ]
        return [visitor.post(UPDATE, json=body) for body in bodies]

    def download(table):
        wanted = {"table": table, "format": "CSV", "run": run, "at": 0}
        body = callback(
            [("download", "data"), ("noticed", "data")],
            [("wanted", "data", wanted)],
            [("selected", "value", "1-2"), []],
        )
        return visitor.post(UPDATE, json=body)

    assert "no data set named 'secret'" in status(visitor, "secret")["text"]
    assert "secret" not in status(visitor, "secre")["text"] + visitor.get("/_dash-layout").text
    assert all(r.status_code == 204 or not r.json["response"] for r in replies(run))
    assert "rule" not in download("leaves").text
    assert visitor.get("/export/report.html?data=secret").status_code == 400
    keyed = replies(
        run | {"dataset": "simulated", "settings": {"depth": 1}}
    )  # with the secret's key
    assert not any(f"{PANEL.ret[0]:.6f}" in reply.text or "secret" in reply.text for reply in keyed)

    store.publish("secret")
    assert status(visitor, "secret")["state"] == "done" and "rule" in download("leaves").text
    answered = replies(run)
    (refused,) = (reply for reply in answered if reply.status_code not in (200, 204))
    assert refused.status_code == 403 and "Row-level" in refused.text  # the stock look-up
    assert sum(len(reply.text) > 500 for reply in answered) > 30
    assert not any(
        "SIM" in reply.text and any(a in reply.text for a in PANEL.assets) for reply in answered
    )
    assert {
        download(t).status_code for t in ("newest", "members", "weights", "extremes", "monthly")
    } == {403}
    query = "?data=secret&depth=2&min_leaf=10"
    assert visitor.get(f"/export/leaves.parquet{query}").status_code == 403
    sheets = pd.read_excel(
        io.BytesIO(visitor.get(f"/export/tables.xlsx{query}").data), None, engine="openpyxl"
    )
    assert "leaves" in sheets and not any("asset" in sheet for sheet in sheets.values())
    assert "not open to the public" in status(visitor, "secret", largest=1)["text"]
    assert "not open to the public" in status(visitor, "secret", steer="N1: me <= 0.01")["text"]
    assert "median_cap" not in sheets["tradability"]

    save(simulate(120, 40, 6, seed=1), "secret", replace=True)  # other data are not public
    assert "no data set named" in status(visitor, "secret")["text"]


OPTION_VALUES = {
    "strategy": "decile",
    "weighting": "ew",
    "among": "all",
    "sample": "out",
    "cost": 10,
}
OPTION_VALUES |= {"charge": "traded", "factors": [], "universe": "all", "stocks": "all"}


def test_host_and_origin_are_checked(serve):
    client = serve(
        PUBLIC="1", HOSTS="lab.example", PROXIES="1", PREFIX="/tools/mosaics"
    ).test_client()

    def code(path="/tools/mosaics/_dash-layout", **headers):
        return client.get(path, headers=headers).status_code

    behind = {"X-Forwarded-Host": "lab.example"}
    assert [code(), code(Host="lab.example:8443"), code(Host="other.example")] == [200, 200, 400]
    assert [
        code(Origin=o, **behind) for o in ("https://lab.example", "https://other.example", "null")
    ] == [200, 403, 403]
    assert code("/_dash-layout") == 404


def test_without_access_control_it_serves_only_this_machine(serve):
    server = serve(HOSTS="lab.example")
    assert "will not serve others" in server.test_client().get("/").text  # under any WSGI server
    server.config[access.LOCAL] = True
    headers = {}, {"Host": "lab.example"}, {"X-Forwarded-For": "10.0.0.1"}
    assert [server.test_client().get("/", headers=h).status_code for h in headers] == [
        200,
        400,
        403,
    ]


@pytest.mark.parametrize(
    ("command", "variables", "message"),
    [
        ([COMMAND, "serve", "--host", "0.0.0.0", "--port", "0"], {}, "will not serve others"),
        ([GUNICORN, "-b127.0.0.1:0", "app:server"], {}, "will not serve others"),
        ([GUNICORN, "-b127.0.0.1:0", "-w2", "app:server"], {"PUBLIC": "1"}, "one gunicorn worker"),
        ([COMMAND, "serve", "--port", "0"], {"PASSWORD": "short"}, "at least 8 characters"),
    ],
)
def test_what_is_refused_at_the_start(monkeypatch, command, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(f"MOSAICS_{name}", value)
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert done.returncode and message in done.stderr


def test_gunicorn_serves_in_public_mode():
    port = free_port()
    with running(GUNICORN, f"-b127.0.0.1:{port}", "app:server", cwd=ROOT, MOSAICS_PUBLIC="1"):
        until(lambda: listens(port))
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/assets/mosaics.css") as reply:
            assert b"--sidebar" in reply.read()
