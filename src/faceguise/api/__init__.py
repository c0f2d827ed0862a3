"""The Python API: jobs on ordinary photos, which need no workspace."""
