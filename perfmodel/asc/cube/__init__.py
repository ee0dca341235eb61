"""The calls of the cube core: its copies and loads, `mmad` and `fixpipe`."""
