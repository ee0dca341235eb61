"""Write the tables of docs/accuracy.md, from the stored predictions and the chip files.

A table stands between ``<!-- table: TITLE -->`` and ``<!-- end -->``. All else is left as it is.
"""

import json
import re
from pathlib import Path

import pandas as pd

from perfmodel.analysis import accuracy
from perfmodel.calibration import published, published_cube, scores, stored, validate
from perfmodel.calibration.calibrate import architectures
from perfmodel.hardware.figures import FIGURES
from perfmodel.hardware.loading import load_chip, shipped_folder

PAGE = Path(__file__).parent.parent / "docs" / "accuracy.md"
_TABLE = re.compile(r"(<!-- table: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
_MENTIONS_A_BOARD = re.compile(r"board|profil|msprof|mskpp")
_KNOWN_TILING = (
    published.KERNELS,
    published_cube.KERNELS,
    published_cube.MIXED_KERNELS,
    published_cube.LOADS,
)


def page(folder: Path | None = None) -> str:
    folder = folder or shipped_folder()
    rows = validate.in_order(stored.read(folder))
    known = rows[rows["suite"].isin(_KNOWN_TILING)]
    pairs = validate.ladders(rows).groupby("suite", sort=False)[["pairs", "misordered"]].sum()
    skipped = validate.skipped(rows).groupby("skipped")
    tables = scores.held_out_tables(rows) | {
        "pipe times": validate.pipe_statistics(known),
        "ladders": pairs.reset_index(),
        "skipped": skipped.agg({"rows": "sum", "family": ", ".join}).reset_index(),
        "read from rows": read_from_rows(),
        "weakly determined": _weakly_determined(folder),
    }
    return _TABLE.sub(lambda x: x[1] + _markdown(tables[x[2]]) + x[3], PAGE.read_text("utf-8"))


def read_from_rows() -> pd.DataFrame:
    """Return the constants that come from a board's timings other than through the fit."""
    places: dict[tuple[str, str], list[str]] = {}
    for chips in architectures().values():
        sources: dict[tuple[str, str], list[str]] = {}
        for chip in chips:
            for name, origin in load_chip(chip).provenance.items():
                is_fitted = origin.evidence == "fitted"
                is_by_the_fit = is_fitted and name in FIGURES and FIGURES[name].fit
                if not is_by_the_fit and (is_fitted or _MENTIONS_A_BOARD.search(origin.source)):
                    sources.setdefault((name, origin.source), []).append(chip)
        for (name, source), owners in sources.items():
            everywhere = "950" if "950" in chips[0] else "910B"
            where = everywhere if len(owners) == len(chips) else ", ".join(owners)
            places.setdefault((name, _short(source)), []).append(where)
    found: dict[tuple[str, str], list[str]] = {}
    for (name, source), chips_named in places.items():
        found.setdefault((", ".join(chips_named), source), []).append(f"`{name}`")
    rows = [(", ".join(names), where, source) for (where, source), names in found.items()]
    return pd.DataFrame(rows, columns=["constant", "chips", "read from"])


def _short(source: str) -> str:
    """Leave out the citations, which `perfmodel hw show` has."""
    parts = source.split("; ")
    return "; ".join(each for each in parts if "@" not in each) or parts[0].partition(",")[0]


def _weakly_determined(folder: Path) -> pd.DataFrame:
    stages = json.loads((folder / accuracy.FILE_NAME).read_text("utf-8")).get("fits", {})
    rows = [
        (basis, ", ".join(map(_constant, names)))
        for stage in stages.values()
        for basis, names in stage.items()
        if names
    ]
    return pd.DataFrame(rows, columns=["determined by", "constants"])


def _constant(name: str) -> str:
    figure, _, chips = name.partition(" ")
    return f"`{figure}` {'(910B)' if chips.count('910') > 2 else chips}"


def _markdown(table: pd.DataFrame) -> str:
    """A column of 90th percentiles shares the cells of its medians."""
    if table.empty:
        return ""
    cells = table.astype(object).map(_cell)
    for name in [each for each in cells if f"{each} p90" in cells]:
        cells[name] = (cells[name] + ", " + cells.pop(f"{name} p90")).str.strip(", ")
    titles = [name[0].upper() + name[1:] for name in map(str, cells)]
    lines = [titles, ["---"] * len(titles), *cells.to_numpy()]
    return "\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.{1 if abs(value) < 20 else 0}f}"
    return re.sub(r"\bascend(?=9)", "", str(value))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
