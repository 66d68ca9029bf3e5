"""One mutant: where it is, how it is shown, and the Verilog that switches it on."""

import difflib
import fnmatch
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

from ..errors import InputError
from ..hdl import COMMENT_OR_STRING, ENCODING
from ..rtl import Source, module_pattern
from . import edits, expressions
from .edits import Edit
from .expressions import Expression
from .tokens import tokenize

#: The Verilog register that holds the number of the active mutant, or 0 for none.
SELECTOR = "hartfuzz_mutant"
#: The Verilog, added to each mutated module, that declares `SELECTOR` and sets it from `+mutant=N`.
DECLARATION = (
    f" reg [31:0] {SELECTOR};"
    f' initial if ($value$plusargs("mutant=%d", {SELECTOR}) == 0) {SELECTOR} = 0; '
)


class Description(TypedDict):
    """An entry of mutants.json, which src/soc/mutants.rs reads."""

    number: int
    file: str
    line: int
    module: str
    before: str
    after: str


@dataclass
class Module:
    """A Verilog module, and the range of offsets that it takes in the text of its file."""

    source: Source
    name: str
    start: int
    #: The offset of the module's `endmodule` in the source text.
    end: int


@dataclass
class Mutant:
    """One small edit to one expression of a Verilog module."""

    module: Module
    expression: Expression
    edit: Edit

    def span(self) -> tuple[int, int]:
        """The start and end offsets of the mutated expression in its file's text."""
        return self.expression.tokens[0].start, self.expression.tokens[-1].end

    def line_of(self, position: int) -> int:
        """The line number, counted from 1, of the offset `position` in the mutant's file."""
        return self.module.source.text.count("\n", 0, position) + 1

    def edited(self, start: int, end: int) -> str:
        """The file's text from the offset `start` to `end`, with the mutant's edit applied."""
        text, edit = self.module.source.text, self.edit
        return text[start : edit.start] + edit.text + text[edit.end : end]

    def describe(self, number: int, file: str) -> Description:
        """The mutant's entry in mutants.json: its place, and its lines before and after."""

        def shown(lines: str) -> str:
            """`lines` for display: decoded as UTF-8, on one line, with single spaces."""
            return " ".join(lines.encode(ENCODING).decode(errors="replace").split())

        text = self.module.source.text
        start, end = text.rfind("\n", 0, self.edit.start) + 1, text.find("\n", self.edit.end)
        end = len(text) if end < 0 else end
        return {
            "number": number,
            "file": file,
            "line": self.line_of(start),
            "module": self.module.name,
            "before": shown(text[start:end]),
            "after": shown(self.edited(start, end)),
        }

    def switch(self, number: int) -> tuple[str, str]:
        """The Verilog to put before and after the expression, to switch in mutant `number`.

        It contains no line break, so that line numbers stay the same.
        """
        edited = self.edited(*self.span())
        tokens = tokenize(edited, 0, len(edited))
        changed, is_on = " ".join(token.text for token in tokens), f"{SELECTOR} == 32'd{number}"
        # Wrap a condition's two versions in `!`, so that `?:` does not widen either of them.
        if self.expression.is_condition:
            return f"!({is_on} ? !({changed} ) : !(", " ))"
        return f"({is_on} ? ({changed} ) : (", " ))"


def modules_of(sources: Sequence[Source], patterns: Sequence[str]) -> list[Module]:
    """The modules whose names match one of the shell's `patterns`, or all if there is none."""
    modules = []
    for source in sources:
        code = COMMENT_OR_STRING.sub(lambda comment: " " * len(comment[0]), source.text)
        for found in module_pattern(r"\w+").finditer(code):
            modules.append(Module(source, found[1], found.start(), found.end() - len("endmodule")))
    names, chosen = [module.name for module in modules], set()
    for pattern in patterns:
        if not (matching := fnmatch.filter(names, pattern)):
            spelling = {name.lower(): name for name in names}
            alike = [
                spelling[near] for near in difflib.get_close_matches(pattern.lower(), spelling)
            ]
            hint = f"Did you mean {' or '.join(alike)}?" if alike else "`soc verilog` lists them."
            raise InputError(f"the core has no module `{pattern}`. {hint}")
        chosen.update(matching)
    return [module for module in modules if not patterns or module.name in chosen]


def in_random_order(modules: Sequence[Module], seed: int) -> Iterator[Mutant]:
    """Yields every mutant once. Each expression gets one mutant before any gets a second."""
    rng = random.Random(seed)
    places = [
        (module, expression)
        for module in modules
        for expression in expressions.in_module(
            tokenize(module.source.text, module.start, module.end)
        )
    ]
    rng.shuffle(places)
    later = []
    for module, expression in places:
        mutants = [Mutant(module, expression, edit) for edit in edits.of(expression)]
        rng.shuffle(mutants)
        yield from mutants[:1]
        later.append(mutants[1:])
    for turn in itertools.zip_longest(*filter(None, later)):
        yield from filter(None, turn)


def planted(source: Source, mutants: Sequence[Mutant], first_number: int) -> Source:
    """A copy of `source` with those of the numbered `mutants` that lie in it."""
    insertions, module_ends = [], set()
    for number, mutant in enumerate(mutants, first_number):
        if mutant.module.source is source:
            (start, end), (before, after) = mutant.span(), mutant.switch(number)
            insertions += [(start, before), (end, after)]
            module_ends.add(mutant.module.end)
    insertions += [(end, DECLARATION) for end in module_ends]
    parts, done = [], 0
    for position, text in sorted(insertions):
        parts += [source.text[done:position], text]
        done = position
    return Source(source.path, "".join([*parts, source.text[done:]]))
