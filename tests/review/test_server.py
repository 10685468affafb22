"""The server answers only its own page, and only about its own result."""

import http.client
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest

BEAN = {"put": [{"name": "bean", "image": "a.png", "row": 30, "col": 30}]}


def ask(address, path, body=None, **headers):
    """`path` follows the token, unless it starts with a slash."""
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.hostname, parts.port)
    path = path if path.startswith("/") else parts.path + path
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def test_it_needs_its_token_and_its_own_host_and_origin(serve, result):
    address = serve(result)
    assert urlsplit(address).hostname == "127.0.0.1" and ask(address, "")[0] == 200
    for path in ("/", "/api/overview", "/wrong/api/overview", "/%C3%A9/"):
        assert ask(address, path)[0] == 403
    for headers in ({"Host": "site.example"}, {"Host": "localhost.site.example:80"}, {"Origin": "null"}):
        assert ask(address, "api/edit", BEAN, **headers)[0] == ask(address, "api/overview", **headers)[0] == 403
    assert ask(address, "api/edit", BEAN, Origin="http://127.0.0.1:1")[0] == 403
    assert not (result / "labels.csv").exists()
    # An SSH tunnel arrives under another port.
    assert ask(address, "api/edit", BEAN, Host="localhost:9000", Origin="http://localhost:9000")[0] == 200
    assert "bean" in (result / "labels.csv").read_text()


def test_it_serves_only_its_own_files_and_inputs(serve, result):
    shutil.copy("discs/a.png", "private.png")
    address = serve(result)
    assert ask(address, "api/pixels?name=a.png")[1].startswith(b"\x89PNG")
    for path in ("../private.png", "..%2fserver.py", "result.json", "api/_session", "api/edit"):
        assert ask(address, path)[0] in (403, 404, 405)
    for name in ("../private.png", "private.png", Path("private.png").resolve()):
        assert ask(address, f"api/pixels?name={name}")[0] == 409


@pytest.mark.parametrize(
    "body",
    [
        {"put": [{"name": "x", "row": "far"}]},
        {"put": [{"name": "region"}]},
        {"k": -3},
        {"put": [{"name": "x", "row": 2**70}]},
        [1],
    ],
)
def test_a_bad_edit_is_refused_with_a_reason_and_changes_nothing(serve, result, body):
    status, answer = ask(serve(result), "api/edit", body)
    assert status in (400, 409) and json.loads(answer)["error"] and not (result / "labels.csv").exists()


def test_the_command_loses_no_label_when_killed_and_writes_the_result_when_ended(result):
    for ending, body in ((signal.SIGKILL, BEAN), (signal.SIGTERM, {})):
        arguments = [sys.executable, "-m", "cso_ray", "review", "out", "--no-browser"]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
            try:
                address = process.stdout.readline().split()[-1]
                assert ask(address, "api/edit" if body else "api/overview", body or None)[0] == 200
            finally:
                process.send_signal(ending)
            told = process.stdout.read()
    assert process.returncode == 0 and "--labels out/labels.csv" in told
    assert pd.read_csv(result / "objects.csv")["name"].tolist().count("bean") == 12


def test_what_cannot_be_reviewed_is_refused_with_the_reason(command, capsys):
    assert command("pixels", "discs/a.png", "-k", "2", "-o", "colours") == 0
    assert command("review", "colours") == command("review", "discs") == 2
    complaints = capsys.readouterr().err
    assert "objects and images" in complaints and "no readable result.json" in complaints
