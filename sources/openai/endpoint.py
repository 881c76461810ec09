"""Where calls go, and which keys go with them."""

import os
from typing import Any

import httpx

from acquire.core.errors import InputError
from acquire.sources import web

OPENAI = "https://api.openai.com/v1"


class Endpoint:
    """Plain HTTP rather than OpenAI's SDK, which repeats failed calls and sends its variables to any address."""

    def __init__(self, base_url: str | None, api_key: str | None, headers: dict[str, str], timeout: float) -> None:
        usual = os.environ.get("OPENAI_BASE_URL") or OPENAI
        self.url = web.check_url(base_url, "base_url") if base_url else web.check_url(usual, "OPENAI_BASE_URL")
        self.is_azure = self.url.host.endswith(".azure.com")
        self.is_openai = self.is_azure or self.url.host.endswith(".openai.com")  # OpenAI's own models and rules
        # What is in the environment is for the endpoint in the environment, not for any that a campaign names.
        is_usual = web.same_server(self.url, web.check_url(usual, "OPENAI_BASE_URL"))
        key = api_key or (os.environ.get("OPENAI_API_KEY") if is_usual else None)
        layers = [
            {"Authorization": f"Bearer {key}"} | ({"api-key": key} if self.is_azure else {}) if key else {},
            _headers_in_environment() if is_usual else {},
            headers,
        ]
        self.headers = {name.lower(): value for layer in layers for name, value in layer.items()}
        self.has_key = bool(self.headers.keys() & {"authorization", "api-key"})
        self.is_local = self.url.host in ("localhost", "127.0.0.1", "::1")
        self.timeout = timeout
        self.client: httpx.Client | None = None

    def open(self) -> None:
        if self.is_openai and not self.has_key:
            raise InputError('Set api_key = "${NAME}" or, unless OPENAI_BASE_URL names another server, OPENAI_API_KEY.')
        self.client = web.connect(self.headers, self.timeout)

    def close(self) -> None:
        if self.client:
            self.client.close()

    def send(self, method: str, path: str, body: Any = None, query: Any = None, **extra: Any) -> httpx.Response:
        assert self.client, "call open() first"
        url = self.url.copy_with(path=f"{self.url.path.rstrip('/')}/{path}")  # Azure's address has a query
        return web.send(self.client, method, url.copy_merge_params(query) if query else url, body, **extra)


def _headers_in_environment() -> dict[str, str]:
    """As OpenAI's SDK reads them."""
    named = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
    lines = (line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
    custom = {name.strip(): value for name, colon, value in lines if colon}
    return {name: os.environ[variable] for name, variable in named.items() if os.environ.get(variable)} | custom
