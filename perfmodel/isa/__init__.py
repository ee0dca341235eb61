"""The instruction stream: what a kernel asks of a core, with no notion of time."""
