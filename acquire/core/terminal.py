"""Text for a terminal."""

from collections.abc import Iterable, Mapping, Sequence


def printable(text: object) -> str:
    """Text that cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """Aligned columns: the first `left` to the left, the others to the right."""
    lines = [[printable(cell).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    align = [str.ljust if place < left else str.rjust for place in range(len(header))]
    return "\n".join(
        "  ".join(pad(cell, width) for pad, cell, width in zip(align, line, widths, strict=True)).rstrip()
        for line in lines
    )


def counted(count: int, noun: str, plural: str = "") -> str:
    """
    >>> counted(1, "run"), counted(1200, "run")
    ('1 run', '1,200 runs')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def with_counts(counts: Mapping[str, int], most: int = 12) -> str:
    """The commonest first.

    >>> with_counts({"no id": 3, "no label": 1200})
    'no label (1,200), no id (3)'
    """
    shown = [f"{name} ({count:,})" for name, count in sorted(counts.items(), key=lambda item: -item[1])[:most]]
    return ", ".join(shown) + (f" and {len(counts) - most:,} more" if len(counts) > most else "")


def in_quotes(names: Iterable[object], most: int = 12) -> str:
    """
    >>> in_quotes(["a", "b", "c"], most=2)
    '"a", "b" and 1 more'
    """
    shown = [f'"{name}"' for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
