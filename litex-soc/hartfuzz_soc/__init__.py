"""Builds the LiteX SoCs that hartfuzz runs its programs on."""
