"""Runs a command in a scratch folder, and ends it with all its children when stdin closes.

This module remains only for users' scripts. hartfuzz itself uses src/process.rs.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading


def main() -> int:
    # Verilator's makefiles refuse a folder with a space in its path.
    parent = tempfile.gettempdir() if re.fullmatch(r"[\w/.-]+", tempfile.gettempdir()) else "/tmp"
    with tempfile.TemporaryDirectory(
        prefix="hartfuzz-", dir=parent, ignore_cleanup_errors=True
    ) as scratch:
        work = os.path.join(scratch, "work")
        os.mkdir(work)
        child = subprocess.Popen(
            sys.argv[1:],
            cwd=work,
            env={**os.environ, "TMPDIR": scratch},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )

        def stop(*_: object) -> None:
            """Kills the command's whole process group. Also serves as the handler of SIGTERM."""
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

        def stop_at_end_of_input() -> None:
            """Waits until stdin closes, and then kills the command."""
            while os.read(0, 1):
                pass
            stop()

        signal.signal(signal.SIGTERM, stop)
        threading.Thread(target=stop_at_end_of_input, daemon=True).start()
        status = child.wait()
        stop()
        return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main())
