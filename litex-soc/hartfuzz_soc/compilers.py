"""What differs between the C++ compilers in a profile-guided build."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from .tools import run

#: The name in obj_dir of the profile that Clang reads.
MERGED_PROFILE = "training.profdata"


class Gcc:
    """How to make a profile-guided build of a simulator with GCC."""

    name = "g++"
    #: Overrides for Verilator's makefile, which assumes the compiler that built Verilator.
    variables: tuple[str, ...] = ()
    instrument = "-fprofile-generate -fno-profile-values"

    def take_profile(self, objects: Path) -> str:
        """Removes the instrumented objects, and returns the flags for their optimised rebuild."""
        for profile in objects.glob("*.gcda"):
            profile.with_suffix(".o").unlink()
        return "-fprofile-use -fno-profile-values -Wno-missing-profile"


class Clang:
    """How to make a profile-guided build of a simulator with Clang.

    Clang makes a simulator a tenth faster than GCC's, in about half the time.
    """

    name = "clang++"
    variables: tuple[str, ...] = (
        "CFG_CXXFLAGS_NO_UNUSED=-w",
        "CFG_CXXFLAGS_PCH_I=-include-pch",
        "CFG_GCH_IF_CLANG=.gch",
    )
    instrument = "-O3 -fprofile-generate"
    use_profile = f"-O3 -fprofile-use={MERGED_PROFILE}"

    def merger(self) -> str:
        """The path of llvm-profdata, which merges Clang's raw profiles."""
        return run([self.name, "-print-prog-name=llvm-profdata"], Path.cwd()).strip()

    def is_complete(self) -> bool:
        """Whether Clang's profiling runtime and llvm-profdata, which ship apart, are installed."""
        if shutil.which(self.name) is None or shutil.which(self.merger()) is None:
            return False
        with tempfile.TemporaryDirectory() as folder:
            command = [self.name, "-fprofile-generate", "-x", "c++", "-"]
            source = b"#include <cstddef>\nint main() {}"
            done = subprocess.run(
                command, input=source, cwd=folder, capture_output=True, check=False
            )
        return done.returncode == 0

    def take_profile(self, objects: Path) -> str:
        """Merges the profiles, removes instrumented objects, and returns their rebuild's flags."""
        raw = [str(path) for path in objects.parent.glob("*.profraw")]
        run([self.merger(), "merge", "-o", MERGED_PROFILE, *raw], objects)
        instrumented = [o for o in objects.glob("*.o") if b"__llvm_prf_cnts" in o.read_bytes()]
        for path in [*instrumented, *objects.glob("*.fast.gch")]:
            path.unlink()
        return self.use_profile


Compiler = Gcc | Clang


def fastest() -> Compiler:
    """Clang if all that it needs is installed, and otherwise GCC."""
    return Clang() if Clang().is_complete() else Gcc()
