"""A CSV file with a case in each row, whose columns are options of `saga meshadv`."""

import csv
import dataclasses
import re
import typing
from dataclasses import dataclass
from pathlib import Path

from saga_engine.errors import InputError
from saga_engine.files.limits import BadContent, reading
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.models.user_code import is_factory

MOST_BYTES = 1 << 24
OF_THE_WHOLE_LIST = ("out", "overwrite", "scheduler")


@dataclass(frozen=True)
class Row:
    """`name` is that of the case's folder. `cells` are those that are not empty."""

    name: str
    cells: dict[str, str]

    def request(self, common: MeshAdvRequest) -> MeshAdvRequest:
        """The options of the whole list, with the row's own in their place. Its paths start at the list's folder."""
        if "mesh" not in self.cells:
            raise InputError("the row names no mesh")
        folder, hints = common.mesh.parent, typing.get_type_hints(MeshAdvRequest)
        options = {name: _value(name, text, hints[name], folder) for name, text in self.cells.items()}
        model = _located(self.cells["model"], folder) if "model" in options else _located(common.model, Path())
        fixed = {"model": model, "out": common.out / self.name, "scheduler": None}
        return MeshAdvRequest.from_options(vars(common) | options | fixed)


def read_rows(path: Path) -> list[Row]:
    with reading(path, MOST_BYTES):
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                lines = [
                    [cell.strip() for cell in line] for line in csv.reader(file, skipinitialspace=True, strict=True)
                ]
        except (UnicodeDecodeError, csv.Error) as error:
            raise BadContent(f"is not a CSV file in UTF-8 ({error})") from error
        filled = [(number, line) for number, line in enumerate(lines, 1) if any(line)]
        if len(filled) < 2:
            raise BadContent("needs a row that names the columns, and then a row for each case")
        columns = _columns(filled[0][1])
        rows = [_row(count, number, columns, line) for count, (number, line) in enumerate(filled[1:], 1)]
        if len({row.name.casefold() for row in rows}) < len(rows):
            raise BadContent("gives two cases the same name")
    return rows


def _columns(titles: list[str]) -> list[str]:
    columns = [title.lower().removeprefix("--").replace("-", "_") for title in titles]
    known = {field.name for field in dataclasses.fields(MeshAdvRequest)}.difference(OF_THE_WHOLE_LIST) | {"name"}
    if "mesh" not in columns:
        raise BadContent("has no column `mesh`; the first row names the columns, with commas between them")
    for column in filter(None, columns):
        if column not in known:
            raise BadContent(f"its column {column[:80]!r} is no option of a case; see `saga meshadv --help`")
        if columns.count(column) > 1:
            raise BadContent(f"has the column {column} twice")
    return columns


def _row(count: int, number: int, columns: list[str], line: list[str]) -> Row:
    cells = {column: cell for column, cell in zip(columns, line, strict=False) if cell}
    if "" in cells or any(line[len(columns) :]):
        raise BadContent(f"row {number} has a cell without a column; put text that holds a comma in quotes")
    stem = re.sub(r"[^\w-]+", "_", Path(cells.get("mesh", "")).stem)[:60]
    name = cells.pop("name", f"{count:03}-{stem}")
    if not re.fullmatch(r"[\w -]{1,80}", name):
        raise BadContent(f"row {number}: a name holds up to 80 letters, digits, spaces, - and _")
    return Row(name, cells)


def _value(name: str, text: str, hint: object, folder: Path) -> object:
    kind = (typing.get_args(hint) or (hint,))[0]
    if kind is Path:
        return folder / Path(text).expanduser()
    try:
        return int(text) if kind is int else float(text) if kind is float else text
    except ValueError as error:
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"--{name.replace('_', '-')} {text}: expected {wanted}") from error


def _located(model: str, folder: Path) -> str:
    """A model that is a file or a folder gets its whole path, by which a cluster's worker finds it too."""
    path = (folder / Path(model).expanduser()).absolute()
    return str(path) if is_factory(model) or path.is_dir() else model
