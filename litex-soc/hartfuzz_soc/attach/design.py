"""Collects a core's Verilog: the named files, and what they depend on from nearby folders."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .. import hdl, packages
from ..errors import InputError
from ..request import Attachment


@dataclass(frozen=True)
class Design:
    """The Verilog files of a core, and what the preprocessor needs to read them."""

    files: list[Path]
    headers: list[Path]
    include_folders: list[Path]
    defines: list[str]

    @cached_property
    def digest(self) -> str:
        """The SHA-256, in hex, of the files, the headers and the defines."""
        parts = [path.read_bytes() for path in [*self.files, *self.headers]]
        return hashlib.sha256(b"\0".join([*parts, *map(str.encode, self.defines)])).hexdigest()


def read(path: Path) -> str:
    """The text of a Verilog file, without a byte-order mark."""
    try:
        return path.read_text(hdl.ENCODING).removeprefix("\xef\xbb\xbf")
    except OSError as error:
        raise InputError(f"cannot read the core's source {path}: {error.strerror}") from error


def files_under(tree: Path) -> list[Path]:
    """The Verilog files and headers at any depth under `tree`, the shallowest first."""
    found = (path for path in tree.rglob("*v*") if path.suffix in hdl.SUFFIXES and path.is_file())
    return sorted(found, key=lambda path: (len(path.parts), path))


class Library:
    """Finds the file that defines a module, interface or package.

    Any file under `trees` may hold the definition. In `folders`, and in the rest of the Python
    packages that contain them, only a file named after the definition counts.
    """

    def __init__(self, trees: Sequence[Path], folders: Sequence[Path]) -> None:
        self.in_trees = [path for tree in trees for path in files_under(tree)]
        self.named: dict[str, list[Path]] = {}
        nearby = [path for folder in folders for path in sorted(folder.glob("*"))]
        packaged = [path for root in packages.roots_of(folders) for path in files_under(root)]
        for path in [*self.in_trees, *nearby, *packaged]:
            if path.suffix in hdl.SUFFIXES:
                self.named.setdefault(path.stem, []).append(path)

    @cached_property
    def by_content(self) -> dict[str, Path]:
        """The file that defines each module, interface or package, from reading all the trees."""
        found = [(hdl.definitions(hdl.code_of(read(path))), path) for path in self.in_trees]
        return {name: path for names, path in reversed(found) for name in names}

    def definition(self, name: str) -> Path | None:
        """The file that defines the module, interface or package `name`, if one is found."""
        for path in self.named.get(name, []):
            if name in hdl.definitions(hdl.code_of(read(path))):
                return path
        return self.by_content.get(name)

    def folders_with(self, header: str) -> list[Path]:
        """The include folders in which `header`, a relative path, exists."""
        depth = len(Path(header).parts) - 1
        return [path.parents[depth] for path in self.in_trees if str(path).endswith(f"/{header}")]


class Collector:
    """Gathers source files, with the headers and definitions that they depend on."""

    def __init__(self, library: Library, include_folders: Iterable[Path]) -> None:
        self.library, self.include_folders = library, list(include_folders)
        self.files: list[Path] = []
        self.headers: list[Path] = []
        self.defined: set[str] = set()
        self.used: list[str] = []

    def add_file(self, path: Path) -> None:
        """Adds a source file, unless earlier files already define everything that it defines."""
        text = read(path)
        code = hdl.code_of(text)
        names = hdl.definitions(code)
        if path not in self.files and not (names and names <= self.defined):
            self.files.append(path)
            self.scan(path, text, code)

    def scan(self, path: Path, text: str, code: str) -> None:
        """Notes what a file defines, uses and includes. `code` is its `text` without comments."""
        self.defined |= hdl.definitions(code)
        self.used += sorted(hdl.uses(code))
        for name in hdl.INCLUDE.findall(text):
            folders = [path.parent, *self.include_folders, *self.library.folders_with(name)]
            # Skip a header that is not found, because its `include` may be under a false `ifdef`.
            # If the header is really needed, Verilator reports the error.
            folder = next((folder for folder in folders if (folder / name).is_file()), None)
            if folder is None:
                continue
            if folder not in self.include_folders:
                self.include_folders.append(folder)
            if (header := folder / name) not in self.headers:
                self.headers.append(header)
                included = read(header)
                self.scan(header, included, hdl.code_of(included))

    def add_missing(self, roots: Iterable[str]) -> None:
        """Adds the files that define the modules `roots`, and all else that is used but missing."""
        self.used += roots
        tried: set[str] = set()
        while self.used:
            name = self.used.pop(0)
            if name not in self.defined and name not in tried:
                tried.add(name)
                if path := self.library.definition(name):
                    self.add_file(path)


def collect(
    attachment: Attachment,
    modules: Sequence[str],
    files: Sequence[Path] = (),
    include_folders: Sequence[Path] = (),
) -> Design:
    """The Verilog of `modules`. The profile's sources take precedence over `files`."""
    own = attachment["sources"]
    paths = [Path(path) for path in [*own["files"], *attachment["source_folders"]]]
    for entry in attachment["packaged_sources"]:
        package, _, inside = entry.partition(":")
        paths.append(packages.folder(package) / inside)
    named = [*(path for path in paths if not path.is_dir()), *files]
    folders = [*map(Path, own["include_folders"]), *include_folders]
    nearby = list(dict.fromkeys([*folders, *(path.parent for path in named)]))
    collector = Collector(Library([path for path in paths if path.is_dir()], nearby), folders)
    for path in named:
        if path.suffix in (".vhd", ".vhdl"):
            raise InputError(f"{path} is VHDL, which Verilator cannot read. Convert it to Verilog")
        collector.add_file(path)
    collector.add_missing(modules)
    if modules[0] not in collector.defined:
        some = ", ".join(sorted(collector.defined)[:8])
        raise InputError(f"no source defines the module `{modules[0]}`. They define: {some}, ...")
    defines = [*own["defines"], *attachment["defines"]]
    return Design(collector.files, collector.headers, collector.include_folders, defines)
