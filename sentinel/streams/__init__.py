"""One judge for each kind of stream: records in, verdicts and evidence out."""
