"""One module per DVC stage. Each reads, calls and writes.

A stage that exists once per method has `plan(workspace, params, name, folder)`, and the others have
`run(workspace, params, name)`.
"""

PER_METHOD = ("train", "pool", "filter", "recognise")
STAGES = ("code", "prepare", "check", *PER_METHOD, "adapt", "study", "final", "report", "register")
