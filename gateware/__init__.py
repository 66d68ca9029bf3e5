"""The hardware that hartfuzz puts around a CPU, in Migen. Import it as `hartfuzz_soc.gateware`."""

# With the top of a checkout on Python's path, `import gateware` finds this folder before the alias.
if __name__ == "gateware":
    import sys
    from pathlib import Path

    sys.path.append(str(Path(__file__).parents[1] / "litex-soc"))
    from hartfuzz_soc.compat import alias_gateware

    alias_gateware()
