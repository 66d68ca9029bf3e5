"""Splits Verilog or SystemVerilog into tokens, with their offsets in the unpreprocessed text."""

import re
from typing import NamedTuple

#: Matches one Verilog token, or a blank such as a comment. The group's name is the token's kind.
TOKEN = re.compile(
    r"""
      (?P<blank> \s+ | //[^\n]* | /\*.*?\*/ | \(\*(?!\s*\)).*?\*\) | `define(?:\\\r?\n|[^\n])* )
    | (?P<directive> `(?:ifn?def|elsif|undef)\s+\w+ | `(?:else|endif|include)\b )
    | (?P<string> "(?:\\.|[^"\\\n])*" )
    | (?P<number> (?:\d[\d_]*\s*)?'[sS]?[bodhBODH]\s*[\da-fA-FxXzZ?_]+ | '[01xXzZ] | \d[\w.]* )
    | (?P<name> [`$A-Za-z_][\w$]* | \\\S+ )
    | (?P<operator> '\{ | [=!]=[=?]? | (?:<<<?|>>>?|[-+*/%&|^<>])= | <<<? | >>>? | && | \|\|
        | \+\+ | -- | \*\* | ~[&|^] | \^~ | :: | . )
    """,
    re.X | re.S,
)
#: Verilog's opening brackets.
OPENING = ("(", "[", "{", "'{")
#: Verilog's closing brackets.
CLOSING = (")", "]", "}")


class Token(NamedTuple):
    """A Verilog token, with its start and end offsets in the source text."""

    #: The name of the group in `TOKEN`.
    kind: str
    text: str
    start: int
    end: int


def tokenize(text: str, start: int, end: int) -> list[Token]:
    """The Verilog tokens of `text[start:end]`, without white space and comments."""
    return [
        Token(match.lastgroup or "", match[0], match.start(), match.end())
        for match in TOKEN.finditer(text, start, end)
        if match.lastgroup != "blank"
    ]


def step_over(tokens: list[Token], index: int) -> int:
    """The index after the token at `index`, or after its closing bracket if it opens one."""
    depth = 0
    while index < len(tokens):
        depth += (tokens[index].text in OPENING) - (tokens[index].text in CLOSING)
        index += 1
        if depth <= 0:
            break
    return index


def find(tokens: list[Token], index: int, *texts: str) -> int:
    """The next index from `index` that holds one of `texts` outside brackets, or `len(tokens)`."""
    while index < len(tokens) and tokens[index].text not in texts:
        index = step_over(tokens, index)
    return index
