"""A workspace: its folders, its parameters, and its git and DVC repositories."""
