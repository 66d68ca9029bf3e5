"""Marsaglia's xorshift generators, which serve as noise and as digests.

A digest absorbs a word as `state = xorshift(state ^ word)`. Since `xorshift` is a bijection, a
change of any one word changes the digest.
"""

from collections.abc import Iterable

from migen import C, Cat, Module, Signal

from .registers import HF

#: The three shift distances of the generator, by its width in bits.
SHIFTS = {32: (13, 17, 5), 64: (13, 7, 17)}


def xorshift(module: Module, value: Signal, width: int) -> Signal:
    """Adds one xorshift step of `value` to `module` as combinational logic, and returns it."""
    left, right, last_left = SHIFTS[width]
    start, first, second, third = (Signal(width) for _ in range(4))
    module.comb += [
        start.eq(value),
        first.eq(start ^ Cat(C(0, left), start[:-left])),
        second.eq(first ^ first[right:]),
        third.eq(second ^ Cat(C(0, last_left), second[:-last_left])),
    ]
    return third


def digest(words: Iterable[int]) -> int:
    """The digest that the gateware computes from `words`."""
    left, right, last_left = SHIFTS[32]
    state: int = HF.DIGEST_START
    for word in words:
        state ^= word
        state ^= state << left & 0xFFFF_FFFF
        state ^= state >> right
        state ^= state << last_left & 0xFFFF_FFFF
    return state
