"""The hardware that hartfuzz puts around a CPU, in Migen. Import it as `hartfuzz_soc.gateware`."""

# If the root of a checkout is on Python's path, `import gateware` finds this folder. Make it an
# alias of `hartfuzz_soc.gateware`, so that the relative imports work.
if __name__ == "gateware":
    import sys
    from pathlib import Path

    sys.path.append(str(Path(__file__).parents[1] / "litex-soc"))
    from hartfuzz_soc.compat import alias_gateware

    alias_gateware()
