import json
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from click.testing import CliRunner

from acquire.cli import main


@pytest.fixture
def serve():
    """Starts a real server. `answer(request)` gives a JSON value, or a status, a body and perhaps headers."""
    servers = []

    def serve(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                address, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = SimpleNamespace(
                    method=self.command,
                    path=address.path,
                    query=dict(parse_qsl(address.query)),
                    body=json.loads(body or "null")
                    if "multipart" not in self.headers.get("Content-Type", "")
                    else body,
                    headers=self.headers,
                )
                server.requests.append(request)
                reply = answer(request)
                status, content, *headers = reply if isinstance(reply, tuple) else (200, reply)
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in ({"Content-Length": len(content)} | dict(*headers)).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(content)

            do_POST = do_PATCH = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def deaf_url():
    """A port that the test holds but does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="module")
def start_server(tmp_path_factory):
    """Runs the real program that a variable names, or skips. `arguments(port, home)` follow it. Gives the port."""
    with ExitStack() as stack:

        def start_server(variable, arguments, environment=lambda home: {}):
            if not (program := os.environ.get(variable)):
                pytest.skip(f"set {variable} to the program, to test against the real server")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                port = probe.getsockname()[1]
            home = tmp_path_factory.mktemp("server")
            log = stack.enter_context((home / "log").open("w"))
            command = [program, *arguments(port, home)]
            server = stack.enter_context(
                subprocess.Popen(command, env=os.environ | environment(home), stdout=log, stderr=log)
            )
            stack.callback(server.kill)
            for _ in range(1200):
                assert server.poll() is None, (home / "log").read_text()
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    return port
                time.sleep(0.5)
            pytest.fail(f"{program} did not start")

        yield start_server


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in the test's folder, and gives its JSON. `campaign` is written to campaign.toml first."""
    monkeypatch.chdir(tmp_path)

    def cli(*arguments, campaign=None, exits=0):
        if campaign:
            (tmp_path / "campaign.toml").write_text(campaign)
        result = CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return json.loads(result.stdout)

    return cli
