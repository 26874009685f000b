"""The batch run: files in, verdicts and a summary out, in bounded memory. `run.replay` is the way in."""
