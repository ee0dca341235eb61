"""The modules that pyasc launch scripts import."""
