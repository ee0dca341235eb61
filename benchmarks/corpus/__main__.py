"""Print each kernel's style and whether it builds, then the launches, then the totals."""

from __future__ import annotations

import argparse
import warnings
from collections import Counter

from perfmodel import Error

from . import language_models, registers, wheels
from .building import build
from .kernels import VECTOR, Kernel, kernels_of
from .packages import PACKAGES, fetch
from .running import Bench, Case

CASES = [*language_models.CASES, *wheels.CASES, *registers.CASES]
BUILT_STYLES = VECTOR, "register"
GOAL = 0.9
"""The share of the vector kernels that must build."""


def show(kernel: Kernel, verdict: str) -> None:
    print(f"{kernel.package!s:24} {kernel.name:56} {kernel.style:9} {verdict}", flush=True)


def survey(kernels: list[Kernel]) -> bool:
    """Build the kernels, and return whether enough of them do."""
    totals: Counter[str] = Counter()
    built: Counter[str] = Counter()
    refusing: Counter[str] = Counter()
    for kernel in kernels:
        totals[kernel.style] += 1
        if kernel.style not in BUILT_STYLES:
            show(kernel, "not tried")
            continue
        failure, refused = build(kernel)
        built[kernel.style] += not failure
        refusing[kernel.style] += bool(refused)
        caveat = f", but is refused if it reaches {', '.join(refused)}" if refused else ""
        show(kernel, f"FAILS: {failure}" if failure else f"builds{caveat}")
    print()
    for style, total in totals.most_common():
        share = f"{built[style]} build ({built[style] / total:.0%})"
        verdict = f"{share}, of which {refusing[style]} name a refused call"
        print(f"{total} {style} kernels: {verdict if style in BUILT_STYLES else 'not tried'}")
    return built[VECTOR] >= GOAL * totals[VECTOR]


def launch(cases: list[Case]) -> bool:
    """Run the cases, and return whether all of them match their references."""
    matching: Counter[str] = Counter()
    for case in cases:
        bench = Bench(case.kernel())
        try:
            with warnings.catch_warnings(action="ignore"):  # findings are printed below
                matches = [each.holds for each in case.body(bench)]
            verdict = "matches" if matches and all(matches) else "DIFFERS"
        except Error as error:
            verdict = f"FAILS: {error}"
        matching[bench.kernel.style] += verdict == "matches"
        show(bench.kernel, verdict)
        for finding in dict.fromkeys(str(each) for each in bench.findings):
            print("    " + finding.replace("\n", "\n    "))
    styles = ", ".join(f"{count} {style}" for style, count in matching.items())
    print(f"\n{matching.total()} of {len(cases)} launched kernels match their references: {styles}")
    return matching.total() == len(cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the kernels whose files have these stems")
    parser.add_argument("--only", choices=["builds", "launches"])
    options = parser.parse_args()
    for package in PACKAGES:
        fetch(package)
    stems = {file.stem for each in PACKAGES for file in each.folder.rglob("*.cpp")}
    if strays := set(options.names) - stems:
        parser.error(f"no package has a file {min(strays)}.cpp")
    chosen, verdicts = set(options.names) or stems, []
    if options.only != "launches":
        verdicts.append(survey([x for each in PACKAGES for x in kernels_of(each, chosen)]))
        print()
    if options.only != "builds":
        verdicts.append(launch([each for each in CASES if each.stem in chosen]))
    raise SystemExit(not all(verdicts))


main()
