"""One module per DVC stage. Each has a `run(workspace, params, name)` that reads, calls and writes."""

STAGES = ("code", "prepare", "check", "train", "pool", "filter", "recognise", "study", "final", "report", "register")
