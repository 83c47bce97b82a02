"""The `newchunk` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Run the command line of this process, and return its exit status."""
    # The command handles Ctrl-C itself, and Python's handler would add a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(["newchunk", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
