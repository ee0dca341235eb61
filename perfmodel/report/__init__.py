"""Pictures, the HTML report, and traces for other tools."""
