"""Checks what docs/architecture.md promises of src/: layers, and no cycle of imports."""

import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

#: The folder of the Rust sources.
SRC = Path(__file__).parents[2] / "src"

# The layers of src/, from the top down. A module may use only those in the rows below its own.
LAYERS = [
    ["fuzzing"],
    ["cli", "api"],
    ["report"],
    ["bench"],
    ["campaign", "probe"],
    ["triage"],
    ["runner"],
    ["backend"],
    ["generate", "verdict", "debug"],
    ["anchor"],
    ["emit"],
    ["recording", "finding"],
    ["litmus", "link"],
    ["soc"],
    ["program"],
    ["iss", "rvwmo"],
    ["profile"],
    ["isa", "input", "process", "random", "stop"],
]
#: The row of each top-level module in `LAYERS`: 0 is the top layer.
DEPTH = {name: depth for depth, row in enumerate(LAYERS) for name in row}


def module_of(file, root):
    """The Rust module path of `file` under `root`, as a tuple of names."""
    parts = file.relative_to(root).with_suffix("").parts
    return parts[:-1] if parts[-1] == "mod" else parts


def paths_in_use_tree(tree):
    """Each full path in a Rust `use` tree: `a::{b, c::{d, e}}` holds a::b, a::c::d and a::c::e."""
    stack, path = [], []
    for token in re.findall(r"\w+|[{},]", re.sub(r"\bas \w+|,(?=\s*})", "", tree)):
        if token == "{":
            stack.append(list(path))
        elif token in ",}":
            yield path
            path = list(stack[-1]) if token == "," else stack.pop()[:0]
        else:
            path = [*path, token]
    yield path


def paths_in(source):
    """Each path, as a list of names, that Rust `source` uses outside comments and unit tests."""
    code = re.sub(r"//.*", "", source.split("#[cfg(test)]\nmod tests {")[0])
    for tree in re.findall(r"\buse ([\w:{},*\s]+);", code):
        yield from filter(None, paths_in_use_tree(tree))
    for path in re.findall(r"\b\w+(?:::\w+)+", re.sub(r"\buse [\w:{},*\s]+;", "", code)):
        yield path.split("::")


def imports(root=SRC):
    """For each file's module, the modules of the files whose items it names."""
    files = {module_of(file, root): file for file in root.rglob("*.rs")}
    graph = {}
    for module, file in files.items():
        graph[module] = set()
        for path in paths_in(file.read_text()):
            full = [] if path[0] == "crate" else list(module)
            for name in path:
                if name == "super":
                    full.pop()
                elif name not in ("crate", "self"):
                    full.append(name)
            while full and tuple(full) not in files:
                full.pop()
            if full and tuple(full) != module:
                graph[module].add(tuple(full))
    return graph


def cycles(graph):
    """The cycles in the import `graph`, each as text such as `a -> b -> a`."""
    graph, found = {module: set(used) for module, used in graph.items()}, []
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return found
        except CycleError as error:
            cycle = error.args[1][::-1]
            found.append(" -> ".join("::".join(module) for module in cycle))
            graph[cycle[0]].remove(cycle[1])


def upward_imports(graph):
    """The imports in `graph` that do not go to a lower layer, each as text such as `a uses b`."""
    return sorted(
        f"{'::'.join(module)} uses {'::'.join(used)}"
        for module, all_used in graph.items()
        for used in all_used
        if module[0] not in ("lib", "main", used[0])
        and not any(part.endswith("tests") for part in module)
        and DEPTH.get(used[0], -1) <= DEPTH.get(module[0], len(LAYERS))
    )


def test_no_files_import_each_other():
    assert cycles(imports()) == []


def test_each_module_uses_only_the_layers_below():
    assert upward_imports(imports()) == []


def test_a_trailing_comma_does_not_import_the_parent():
    assert list(paths_in("use super::{\n    a::{B, C},\n    d,\n};")) == [
        ["super", "a", "B"],
        ["super", "a", "C"],
        ["super", "d"],
    ]


def test_a_cycle_and_an_upward_import_are_detected(tmp_path):
    (tmp_path / "isa").mkdir()
    (tmp_path / "cli.rs").write_text("use crate::{isa::{table::Op as O}};")
    (tmp_path / "isa/mod.rs").write_text("mod table;\npub use table::Op;")
    (tmp_path / "isa/table.rs").write_text("use super::Xlen;\nfn f() { crate::cli::run() }")
    graph = imports(tmp_path)
    assert len(cycles(graph)) == 2
    assert upward_imports(graph) == ["isa::table uses cli"]
