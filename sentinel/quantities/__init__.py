"""What a name and a unit say of a value. Files, payloads and the judge all ask here.

| Module | Answers |
|---|---|
| `vocabulary` | What is this field or column: its metric, its conversion, and is it judged? Start here |
| `units` | Which unit is this text, and how is it converted and converted back? |
| `labels` | Where in a key or a header is the unit? |
| `numbers` | Which number and unit does this cell or payload hold? |
| `catalogue` | Which quantities are known, in which unit is each judged, and what does physics say of it? |
| `unmeasured` | Which names are no measurement? |
"""
