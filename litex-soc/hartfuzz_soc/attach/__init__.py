"""Attaches any CPU: a class of LiteX or a Verilog top. docs/cores.md describes it for users."""
