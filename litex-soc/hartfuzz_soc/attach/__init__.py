"""Connects any CPU, given as a LiteX class or a Verilog top, to the SoC. See docs/cores.md."""
