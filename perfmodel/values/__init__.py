"""Values: instructions applied, in program order, to real bytes."""
