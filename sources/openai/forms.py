"""Servers differ in what they take in a request. This finds a form that one will take, from its refusals."""

import re
from dataclasses import dataclass, replace

_NAMES_SCHEMA = re.compile(r"schema|response_format|grammar|structured output", re.IGNORECASE)
_NAMES_LOGPROBS = re.compile(r"log[_ ]?prob", re.IGNORECASE)
_ASKS_FOR_NEW_LIMIT = re.compile(r"use .?max_completion_tokens", re.IGNORECASE)


@dataclass(frozen=True)
class Form:
    schema: bool  # the server is asked to hold the reply to a schema
    logprobs: bool
    limit: str  # the name of the limit on the reply

    def mended(self, refusal: str) -> "Form":
        """Without what the refusal names, which may be nothing."""
        if self.logprobs and _NAMES_LOGPROBS.search(refusal):
            return replace(self, logprobs=False)
        if self.schema and _NAMES_SCHEMA.search(refusal):
            return replace(self, schema=False)
        if _ASKS_FOR_NEW_LIMIT.search(refusal):
            return replace(self, limit="max_completion_tokens")
        return self

    def plainer(self) -> list["Form"]:
        """What to try after a refusal that names nothing."""
        forms = replace(self, schema=False), replace(self, logprobs=False), replace(self, schema=False, logprobs=False)
        return [form for form in dict.fromkeys(forms) if form != self]
