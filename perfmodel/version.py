"""The release. It stands apart so that any module can import it without the others."""

__version__ = "0.1.0"
