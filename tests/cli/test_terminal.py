import os
import pty
import re
from contextlib import suppress

import pytest

CAMPAIGN = """
budget = 50
require = [{ count = 30, each.group = ["a", "b"] }]
sources."odd\\u001b[2J[bold]" = { type = "acquire.sources.testing:FakeVendor", price = 0.1, latency = 0.15, tells_shares = true }
"""


@pytest.mark.parametrize(("answer", "code"), [(b"y\n" * 5, 0), (b"n\n", 4)])
def test_a_terminal_is_asked_first_and_shown_progress(project, answer, code):
    ours, theirs = pty.openpty()
    process = project.write(CAMPAIGN).start(
        "run", stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    os.write(ours, answer)
    shown = b""
    with suppress(OSError):  # the terminal's end
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    text = shown.decode()
    assert process.wait() == code
    assert "Spend up to $" in text
    assert "\x1b[2J" not in text
    assert (
        bool(re.search(r"group=a .* [1-9]\d* of 30", text))
        == bool(re.search(r"\[bold\] .* \d+ queries, \$", text))
        == (code == 0)
    )
