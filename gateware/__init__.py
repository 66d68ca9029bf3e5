"""What hartfuzz adds round a CPU, in Migen. Nothing here knows a core, a board or a simulator."""
