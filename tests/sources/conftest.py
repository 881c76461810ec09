import json
import socket
import threading
from contextlib import suppress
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
                    body=json.loads(body or "null"),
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

            do_POST = do_GET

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
