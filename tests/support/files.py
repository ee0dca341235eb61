"""Files as a user would hand them over."""


def save(path, content):
    """Write text as UTF-8, or bytes as they are, with no change of line endings."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
