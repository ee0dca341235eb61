"""The commands and their help. Each imports its work only when it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Context, Option

_SHARED_FLAGS = """\b
Flags that describe a run:
  --shape 8192x8192    of every input; repeat it to give each its own
  --dtype float16      of every input; repeat it to give each its own
  --input x.npy        an input array, in place of --shape; repeat it
  --hw ascend910b1     a chip's name or file (default: ascend950pr)
  --set KEY=VALUE      override a chip figure (see: perfmodel hw show)
  --cores N            vector cores to use, or cube cores for a cube kernel
  --timing-only        skip the values
  --l2 cold|warm|busy  --l2-bypass none|inputs|outputs|all
  --engine auto|exact|fast     --check auto|raise|warn|off
  --first-launch   --no-auto-sync
  --[no-]saturate   --[no-]saturate-integers
  --max-instructions N   --seed N
  and a flag for each knob of the kernel, such as --tile or --buffer-num
  (see: perfmodel list KERNEL).

\b
A whole C++ program takes these in place of inputs:
  --arg WORD   --define NAME=VALUE   --include FOLDER   --link FILE   --cwd FOLDER"""

_SETTINGS: dict[str, Any] = {"rich_markup_mode": None, "no_args_is_help": True}
_WITH_KNOBS: dict[str, Any] = {
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
    "epilog": _SHARED_FLAGS,
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, **_SETTINGS)
hw = typer.Typer(help="List, show and import chips.", **_SETTINGS)

Kernel = Annotated[
    str,
    Argument(help="A built-in kernel's name, FILE.py:NAME, or a C++ program or operator's folder."),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Workers = Annotated[int | None, Option(help="Processes to use; by default one a core.")]
CacheRule = Annotated[
    str, Option(help="L2 before each task: auto (as earlier tasks left it), cold, warm or busy.")
]
Results = Annotated[Path, Argument(help="What sweep wrote, as CSV or Parquet.")]


def _print_version(asked: bool) -> None:
    if asked:
        from ..version import __version__

        print(__version__)
        raise typer.Exit


@app.callback()
def _perfmodel(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run Ascend kernels on a model: is the tiling right, how fast is it, and what limits it?"""


@app.command(**_WITH_KNOBS)
def run(
    context: Context,
    kernel: Kernel,
    as_json: AsJson = False,
    advise: Annotated[
        bool, Option("--advise", help="Simulate changes, and list those that gain.")
    ] = False,
    out: Annotated[
        Path | None, Option(help="A folder for the figures, the trace and a timeline.")
    ] = None,
    trace: Annotated[
        Path | None, Option(help="Write the trace: .json (Perfetto), .csv or .parquet.")
    ] = None,
    trace_cores: Annotated[str | None, Option(help="Export only these cores, such as 0,1.")] = None,
) -> None:
    """Run a kernel, check its values, and say what limits it."""
    from . import runs

    raise typer.Exit(runs.run(kernel, context.args, as_json, advise, out, trace, trace_cores))


@app.command(**_WITH_KNOBS)
def tiling(context: Context, kernel: Kernel, as_json: AsJson = False) -> None:
    """Print a kernel's plan without running it."""
    from . import runs

    runs.tiling(kernel, context.args, as_json)


@app.command(name="list")
def list_kernels(
    kernel: Annotated[str | None, Argument(help="Show this kernel's knobs.")] = None,
) -> None:
    """List the kernels and the chips."""
    from . import catalogue

    if kernel is None:
        catalogue.list_kernels()
    else:
        catalogue.list_knobs(kernel)


@app.command(**_WITH_KNOBS)
def sweep(
    context: Context,
    kernel: Annotated[str, Argument(help="A kernel's name, FILE.py:NAME, or a sweep's TOML file.")],
    out: Annotated[
        Path | None, Option(help="A .csv or .parquet file; running again resumes it.")
    ] = None,
    values: Annotated[
        bool, Option("--values", help="Compute and check values at every point.")
    ] = False,
    workers: Workers = None,
    cluster: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a grid of settings.

    Any flag takes a list (1,2), a doubling range (1024..16384) or a stepped one (8..64:8).
    """
    from . import grids

    raise typer.Exit(grids.sweep(kernel, context.args, out, values, workers, cluster, as_json))


@app.command(**_WITH_KNOBS)
def tune(
    context: Context, kernel: Kernel, workers: Workers = None, as_json: AsJson = False
) -> None:
    """Search for the fastest settings. The knobs that you give stay fixed."""
    from . import grids

    raise typer.Exit(grids.tune(kernel, context.args, workers, as_json))


@app.command()
def roofline(
    results: Results, out: Annotated[Path, Option(help="The picture.")] = Path("roofline.png")
) -> None:
    """Draw the roofline of a sweep."""
    from . import grids

    grids.plot(results, "roofline", out, {})


@app.command()
def plot(
    results: Results,
    kind: Annotated[str, Option(help="heatmap, scaling or roofline.")] = "heatmap",
    x: Annotated[str | None, Option(help="The knob along the bottom.")] = None,
    y: Annotated[str | None, Option(help="The knob up the side of a heat map.")] = None,
    out: Annotated[Path | None, Option(help="The picture; by default KIND.png.")] = None,
) -> None:
    """Draw a heat map or a scaling plot of a sweep."""
    from . import grids

    grids.plot(results, kind, out or Path(f"{kind}.png"), {"x": x, "y": y})


@app.command(**_WITH_KNOBS)
def report(
    context: Context,
    kernel: Annotated[str, Argument(help="A kernel's name, FILE.py:NAME, or a sweep's results.")],
    out: Annotated[Path, Option(help="The HTML file.")] = Path("report.html"),
    against: Annotated[
        str | None, Option(help='Flags of a second run to show beside it, such as "--tile 8192".')
    ] = None,
    advise: Annotated[bool, Option(help="Simulate changes, and list those that gain.")] = True,
) -> None:
    """Write one HTML file that explains a run or a sweep."""
    from . import runs

    raise typer.Exit(runs.report(kernel, context.args, out, against, advise))


@app.command()
def validate(
    hw: Annotated[
        list[str] | None, Option(help="Only this chip, or a file derived from one.")
    ] = None,
    family: Annotated[list[str] | None, Option(help="Only this kernel family or operator.")] = None,
    stored: Annotated[
        bool, Option("--stored", help="Take the last calibration's predictions; replay nothing.")
    ] = False,
    out: Annotated[Path | None, Option(help="A folder for every row and a plot.")] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Replay timings published from real boards, and report the error."""
    from . import boards

    boards.validate(hw, family, stored, out, workers, as_json)


@app.command()
def calibrate(
    out: Annotated[Path, Option(help="The chip file to write; with --shipped, a folder.")],
    profiles: Annotated[
        list[Path] | None, Argument(help="Your profiles; by default the published timings.")
    ] = None,
    hw: Annotated[str, Option(help="The chip to start from.")] = "ascend950pr",
    l2: CacheRule = "auto",
    shipped: Annotated[bool, Option("--shipped", help="Fit all the shipped chips afresh.")] = False,
    cube_only: Annotated[
        bool, Option("--cube-only", help="Fit only the figures of the cube cores.")
    ] = False,
    workers: Workers = None,
) -> None:
    """Fit a chip's constants to measurements."""
    from . import boards

    boards.calibrate(profiles or [], hw, l2, out, shipped, cube_only, workers)


@app.command()
def compare(
    profile: Annotated[
        Path, Argument(help="op_summary*.csv, kernel_details.csv, or an msprof op folder.")
    ],
    hw: Annotated[str, Option(help="The chip that it was measured on.")] = "ascend950pr",
    l2: CacheRule = "auto",
    figures: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Override a chip figure, such as its clock."),
    ] = None,
    operators: Annotated[
        list[str] | None,
        Option(
            "--operator",
            metavar="TYPE=KERNEL",
            help='Replay a type with your operator, as in "MyNorm=norm.py:norm --tile 4096".',
        ),
    ] = None,
    out: Annotated[
        list[Path] | None,
        Option(help="A .html report, or every case as .csv or .parquet; repeat it."),
    ] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Replay a profile on the model, and rank what could be saved."""
    from . import profiles

    profiles.compare(profile, hw, l2, figures or [], operators or [], out or [], workers, as_json)


app.add_typer(hw, name="hw")


@hw.command(name="list")
def list_chips() -> None:
    """List the shipped chips."""
    from . import chips

    chips.list_chips()


@hw.command()
def show(chip: Annotated[str, Argument(help="A chip's name or file.")] = "ascend950pr") -> None:
    """Print every figure of a chip with its unit and source."""
    from . import chips

    chips.show_chip(chip)


@hw.command(name="import")
def import_platform(
    platform: Annotated[Path, Argument(help="A CANN platform file, such as Ascend910B3.ini.")],
    out: Annotated[
        Path | None, Option(help="The chip file to write; by default named after the chip.")
    ] = None,
) -> None:
    """Make a chip file from a CANN platform file."""
    from . import chips

    chips.import_platform(platform, out)
