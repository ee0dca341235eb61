"""The command line. Exit status: 0 done, 1 wrong values or a hazard, 2 bad input or a crash."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence

from ..errors import Error, HazardError


def main(arguments: Sequence[str] | None = None) -> int:
    from .app import app

    atexit.register(gc.freeze)  # or Python spends tenths of a second on garbage, and then exits
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows redirects it in a legacy code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="perfmodel")
    except SystemExit as stop:
        return int(stop.code or 0)
    except HazardError as error:
        print(error, file=sys.stderr)
        return 1
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("error: out of memory. Use --timing-only, or a smaller shape.", file=sys.stderr)
        return 2
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:  # Python's own status would be 1, which says that the kernel is wrong
        traceback.print_exc()
        return 2
    return 0
