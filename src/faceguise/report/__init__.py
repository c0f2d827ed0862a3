"""The HTML report and the metrics files."""
