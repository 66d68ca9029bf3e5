"""Mutants of a core's Verilog. One simulator holds them all, and `+mutant=N` switches one on."""
