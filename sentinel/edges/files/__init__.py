"""Replay: files in, the engine's verdicts out, in bounded memory.

    reader -> sheets of cells -> layout -> blocks of records -> spool -> engine -> outputs

`run.replay` is the way in.
"""
