"""The Matmul object, written on the cube core's basic calls."""
