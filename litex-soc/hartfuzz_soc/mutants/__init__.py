"""Mechanical mutants of a core's Verilog, all in one simulator that `+mutant=N` switches."""
