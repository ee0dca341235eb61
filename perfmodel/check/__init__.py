"""Hazards: proof that every order the hardware may choose gives the values computed."""
