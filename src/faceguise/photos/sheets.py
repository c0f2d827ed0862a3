"""CSV files, as spreadsheets save them and as spreadsheets can safely open them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from faceguise.core.names import person_name
from faceguise.errors import FaceguiseError
from faceguise.files import atomic, read_user_text

MAX_SHEET_BYTES = 500 * 2**20
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")
_HEADER_LINES = 30


def read_sheet(path: Path, key: str, aliases: Mapping[str, str]) -> list[tuple[int, dict[str, str]]]:
    """The rows under the header that has a `key` column, each with its line number. All values stay text."""
    lines = _lines(path)
    try:
        header_index, delimiter, columns = _find_header(path, lines, key, aliases)
        reader = csv.reader(lines[header_index + 1 :], delimiter=delimiter, skipinitialspace=True)
        rows = []
        for raw in reader:
            line = header_index + 1 + reader.line_num
            cells = [_unguarded(cell.strip()) for cell in raw]
            if any(cells[len(columns) :]):
                raise FaceguiseError(
                    f"{path}, line {line}: more values than columns. Quote values that contain {delimiter!r}."
                )
            if any(cells) and _column_names(cells, aliases) != columns:
                rows.append((line, {name: cell for name, cell in zip(columns, cells, strict=False) if name}))
    except csv.Error as error:
        raise FaceguiseError(f"{path} is not a readable CSV file: {error}") from error
    return rows


def read_header(path: Path, key: str) -> list[str]:
    """Its columns, or none if it is no sheet with a `key` column."""
    try:
        return _find_header(path, _lines(path), key, {})[2]
    except FaceguiseError, csv.Error:
        return []


def _lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise FaceguiseError(f"{path} is larger than the limit of {MAX_SHEET_BYTES // 2**20} MB.")
    return io.StringIO(read_user_text(path), newline=None).readlines()


def _find_header(path: Path, lines: list[str], key: str, aliases: Mapping[str, str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_HEADER_LINES]):
        for delimiter in ",;\t|":
            columns = _column_names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)), aliases)
            if key in columns and sum(map(bool, columns)) > 1:
                if twice := [name for name in columns if name and columns.count(name) > 1]:
                    raise FaceguiseError(f"{path}, line {index + 1}: two columns mean {twice[0]!r}. Rename one.")
                return index, delimiter, columns
    raise FaceguiseError(f"{path} has no header row with a {key!r} column and at least one other.")


def _column_names(cells: list[str], aliases: Mapping[str, str]) -> list[str]:
    names = (re.sub(r"[\s_-]+", "_", _unguarded(cell.strip()).casefold()) for cell in cells)
    return [aliases.get(name, name) for name in names]


def write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with atomic(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_guarded, columns))
        writer.writerows([_guarded(row.get(column)) for column in columns] for row in rows)


def remove_rows(path: Path, person: str) -> None:
    """Take one person out of a sheet that has a `person` column."""
    keep_rows(path, "person", lambda name: person_name(name) != person)


def keep_rows(path: Path, column: str, wanted: Callable[[str], bool]) -> None:
    rows = [row for _, row in read_sheet(path, column, {}) if wanted(row.get(column, ""))]
    write_sheet(path, [name for name in read_header(path, column) if name], rows)


def _guarded(value: Any) -> Any:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
