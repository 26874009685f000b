"""Files to records, and back.

paths -> parts -> reader -> sheets of cells -> layout -> blocks of records -> spool -> engine -> outputs
"""
