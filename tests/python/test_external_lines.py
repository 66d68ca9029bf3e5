"""The external interrupt lines in Migen's simulator."""

from litex.gen.sim import run_simulation

from hartfuzz_soc.gateware.external_lines import HART_BITS, ExternalLines

#: The delay mask of the test's requests: a line rises within this many cycles.
MASK = 0x3F


def rise_delays(seed):
    """Raises and lowers hart 1's line a few times, and gives the cycles that each rise took."""
    device, taken = ExternalLines(3), []

    def request(mask):
        """Asks that hart 1's line rise after a random delay within `mask`, or fall if that is 0."""
        yield [device.write.eq(1), device.request.eq(1 | mask << HART_BITS)]
        yield
        yield device.write.eq(0)
        yield

    def bench():
        """Times six rises of the line, and checks that a reset cancels a seventh."""
        yield [device.reset.eq(1), device.seed.eq(seed)]
        yield
        yield device.reset.eq(0)
        for _ in range(6):
            yield from request(MASK)
            seen = []
            for _ in range(MASK + 4):
                seen.append((yield device.lines))
                yield
            assert seen == sorted(seen) and set(seen) == {0, 0b010}
            taken.append(seen.count(0))
            yield from request(0)
            assert (yield device.lines) == 0
        yield from request(MASK)
        yield device.reset.eq(1)
        yield
        yield device.reset.eq(0)
        for _ in range(MASK + 4):
            yield
            assert (yield device.lines) == 0

    run_simulation(device, bench())
    return taken


def test_a_line_rises_at_a_seeded_cycle_and_falls_on_a_write_or_a_reset():
    first = rise_delays(1)
    assert first == rise_delays(1) != rise_delays(2)
    assert len(set(first)) > 3
