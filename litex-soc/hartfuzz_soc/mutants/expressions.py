"""Finds the expressions of a module that are evaluated at run time, not at elaboration.

They are the right-hand sides of assignments, and the conditions of `if` in `always` blocks.
Functions are left alone, since parameters may call them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .tokens import Token, find, step_over

#: The keywords that start an `always` block.
ALWAYS = ("always", "always_comb", "always_ff", "always_latch")
#: The Verilog keywords that open a block of statements.
BLOCK_STARTS = ("begin", "case", "casez", "casex", "fork")
#: The Verilog keywords that close a block of statements.
BLOCK_ENDS = ("end", "endcase", "join", "join_any", "join_none")
#: The first token of each construct that is not mutated, and the token that ends it.
SKIPPED_CONSTRUCTS = {"function": "endfunction", "task": "endtask", "import": ";", "export": ";"}
#: Matches the name of a reset signal, such as `rst_n` or `areset`.
RESET = re.compile(r"(?:^|_)[an]?(?:rst|reset)n?(?:_|$)", re.I)
#: Matches a Verilog literal with a high-impedance digit.
FLOATING = re.compile(r"'.*[zZ?]", re.S)


@dataclass
class Expression:
    """The right-hand side of a Verilog assignment, or if `is_condition` an `if`'s condition."""

    tokens: list[Token]
    is_condition: bool


def in_module(tokens: list[Token]) -> Iterator[Expression]:
    """The expressions that can be mutated, among the tokens of one module."""
    return filter(can_be_mutated, module_items(tokens))


def can_be_mutated(expression: Expression) -> bool:
    """Whether the expression is legal as an arm of `?:`, and a change to it could be detected."""
    tokens = expression.tokens
    for token in tokens:
        is_floating = token.kind == "number" and FLOATING.search(token.text)
        if token.kind in ("directive", "string") or token.text in ("'{", "++", "--") or is_floating:
            return False
    names = [token.text for token in tokens if token.kind == "name"]
    # Skip reset conditions: the simulator's state starts at zero, which hides most missing resets.
    is_reset = expression.is_condition and all(RESET.search(name) for name in names)
    return bool(tokens) and not is_reset


def module_items(tokens: list[Token]) -> Iterator[Expression]:
    """The expressions in a module's continuous assignments and `always` blocks."""
    index = 0
    while index < len(tokens):
        word = tokens[index].text
        if word in SKIPPED_CONSTRUCTS:
            index = find(tokens, index, SKIPPED_CONSTRUCTS[word]) + 1
        elif word in ("assign", "wire"):
            end = find(tokens, index, ";")
            yield from statements(tokens[index:end])
            index = end
        elif word in (*ALWAYS, "initial", "final"):
            end = end_of_statement(tokens, index + 1)
            if word in ALWAYS:
                yield from statements(tokens[index:end])
            index = end
        else:
            index = step_over(tokens, index)


def end_of_statement(tokens: list[Token], index: int) -> int:
    """The index after the statement that starts at `index`, with its blocks and any `else`."""
    depth = 0
    while index < len(tokens):
        word = tokens[index].text
        index = step_over(tokens, index)
        depth += (word in BLOCK_STARTS) - (word in BLOCK_ENDS)
        if depth <= 0 and word in (";", *BLOCK_ENDS):
            following = [token.text for token in tokens[index : index + 3]]
            after_label = following[2:] if following[:1] == [":"] else following[:1]
            if after_label != ["else"]:
                break
    return index


def statements(tokens: list[Token]) -> Iterator[Expression]:
    """The `if` conditions and the right-hand sides of assignments in a run of statements."""
    index = 0
    while index < len(tokens):
        word = tokens[index].text
        if word == "if":
            end = step_over(tokens, index + 1)
            yield Expression(tokens[index + 2 : end - 1], is_condition=True)
        elif word in ("=", "<="):
            start = index + 1
            if start < len(tokens) and tokens[start].text == "#":
                start = step_over(tokens, start + 1)
            end = find(tokens, start, ";", ",")
            yield Expression(tokens[start:end], is_condition=False)
        elif word in ("localparam", "parameter"):
            end = find(tokens, index, ";")
        else:
            end = step_over(tokens, index)
        index = end
