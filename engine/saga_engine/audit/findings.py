"""What a part of the audit hands to the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from saga_engine.audit.estimates import Estimate

Cell = Estimate | str | int | float | None


@dataclass(frozen=True)
class Table:
    """`rows` maps each row's name to its cells by column. `shaded` colours rates by their size."""

    title: str
    rows: Mapping[str, Mapping[str, Cell]]
    shaded: bool = False

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for cells in self.rows.values() for column in cells))


@dataclass(frozen=True)
class Picture:
    """`data` holds the numbers behind a plot, for report.json."""

    caption: str
    media_type: str
    content: bytes
    data: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    blocks: list[Table | Picture]
