"""Time: a SimPy model of the cores and the memory that they share. It never looks at values."""
