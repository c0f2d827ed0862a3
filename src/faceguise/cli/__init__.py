"""Arguments in, messages out. Commands import their work late, so that `--help` is instant."""
