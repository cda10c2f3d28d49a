"""Classes by name."""

import difflib
from collections.abc import Sequence

from saga_engine.errors import InputError


def find_label(labels: Sequence[str], text: str, flag: str) -> int:
    """The class that `text` means: its whole label, one of the names that commas part in it, or its number."""
    wanted = _plain(text)
    names = [[_plain(name) for name in label.split(",")] for label in labels]
    for matches in (
        [index for index, label in enumerate(labels) if label == text],
        [index for index, label in enumerate(labels) if _plain(label) == wanted],
        [index for index, own in enumerate(names) if wanted == own[0]],
        [index for index, own in enumerate(names) if wanted in own],
    ):
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = "; ".join(f"{index} ({labels[index]})" for index in matches[:5])
            raise InputError(f"{flag} {text}: names several classes; give one's number: {choices}")
    if wanted.isdecimal() and int(wanted) < len(labels):
        return int(wanted)
    known = sorted({name for own in names for name in own})
    close = difflib.get_close_matches(wanted, known, 3, 0.7) + [name for name in known if wanted in name.split()]
    hint = f"did you mean {', '.join(list(dict.fromkeys(close))[:5])}?"
    examples = f"it has {len(labels)}, such as {', '.join(map(short_name, labels[1:4] or labels))}"
    raise InputError(f"{flag} {text}: the model has no such class; {hint if close else examples}")


def short_name(label: str) -> str:
    return label.partition(",")[0]


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
