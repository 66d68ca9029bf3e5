"""The small edits that turn one Verilog expression into a mutant."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .expressions import Expression
from .tokens import CLOSING, Token, find, step_over

#: Each binary operator, and the operator that a mutant replaces it with.
OPERATOR_SWAPS = {
    **{"&": "|", "|": "&", "&&": "||", "||": "&&", "^": "|"},
    **{"==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">"},
    **{"+": "-", "-": "+", "<<": ">>", ">>": "<<", ">>>": ">>"},
}
#: The operators from whose chains a mutant may drop a term, in order of rising precedence.
CHAIN_OPERATORS = ("||", "&&", "|", "&")
#: Matches a Verilog integer literal with no x or z digit. The group is its last digit.
LITERAL = re.compile(r"(?:.*'[sS]?[bodhBODH][\s\da-fA-F_]*|'|[\d_]*)([\da-fA-F])")
#: Brackets that are nested deeper than this are not looked into.
MAX_DEPTH = 50


class Edit(NamedTuple):
    """Replaces the source's characters from `start` to `end`."""

    start: int
    end: int
    text: str


def of(expression: Expression) -> list[Edit]:
    """All the edits that can be made in `expression`."""
    edits = list(edits_in_list(expression.tokens, 0))
    return edits + (stuck_at_edits(expression.tokens) if expression.is_condition else [])


def stuck_at_edits(condition: list[Token]) -> list[Edit]:
    """The edits that make `condition` always false, and always true."""
    return [Edit(condition[0].start, condition[-1].end, value) for value in ("1'b0", "1'b1")]


def edits_in_list(tokens: list[Token], depth: int) -> Iterator[Edit]:
    """The edits within each of the operands that `,`, `?` and `:` separate in `tokens`."""
    start = 0
    while start < len(tokens) and depth < MAX_DEPTH:
        end = find(tokens, start, ",", "?", ":")
        if operand := tokens[start:end]:
            if end < len(tokens) and tokens[end].text == "?":
                yield from stuck_at_edits(operand)
            yield from dropped_terms(operand, CHAIN_OPERATORS)
            yield from edits_in_operand(operand, depth)
        start = end + 1


def is_binary(tokens: list[Token], index: int) -> bool:
    """Whether the token at `index` follows an operand, as a binary operator does."""
    return index > 0 and (tokens[index - 1].kind != "operator" or tokens[index - 1].text in CLOSING)


def outside_brackets(tokens: list[Token]) -> Iterator[int]:
    """The indices of the tokens outside brackets, and of each outermost opening bracket."""
    index = 0
    while index < len(tokens):
        yield index
        index = step_over(tokens, index)


def dropped_terms(tokens: list[Token], chains: tuple[str, ...]) -> Iterator[Edit]:
    """The edits that each leave out one term of a chain such as `a && b && c`."""
    if not chains:
        return
    cuts = [
        index
        for index in outside_brackets(tokens[:-1])
        if tokens[index].text == chains[0] and is_binary(tokens, index)
    ]
    if cuts:
        yield Edit(tokens[0].start, tokens[cuts[0] + 1].start, "")
    for before, after in zip([-1, *cuts], [*cuts, len(tokens)], strict=True):
        if before >= 0:
            yield Edit(tokens[before - 1].end, tokens[after - 1].end, "")
        yield from dropped_terms(tokens[before + 1 : after], chains[1:])


def edits_in_operand(tokens: list[Token], depth: int) -> Iterator[Edit]:
    """The edits that swap an operator, drop a negation or flip a literal's lowest bit."""
    indices = list(outside_brackets(tokens))
    # Skip a replication's count, a cast's size and any index: Verilog may require constants there.
    sized = [i for i in indices if tokens[i].text == "{" and is_binary(tokens, i)]
    for index in (i for i in indices if not sized or i >= sized[0]):
        token, end = tokens[index], step_over(tokens, index)
        if end < len(tokens) and tokens[end].text == "'":
            continue
        if token.text in ("(", "{"):
            yield from edits_in_list(tokens[index + 1 : end - 1], depth + 1)
        elif token.text in ("~", "!"):
            yield Edit(token.start, token.end, "")
        elif token.text in OPERATOR_SWAPS and is_binary(tokens, index):
            yield Edit(token.start, token.end, OPERATOR_SWAPS[token.text])
        elif token.kind == "number" and (literal := LITERAL.fullmatch(token.text)):
            # Flip the literal's lowest bit, which in every base lies in its last digit.
            yield Edit(token.end - 1, token.end, f"{int(literal[1], 16) ^ 1:x}")
