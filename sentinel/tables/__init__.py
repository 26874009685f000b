"""Files to records, and back.

reader -> sheets of cells -> layout -> blocks of records -> spool -> engine -> outputs
"""
