"""A small symbolic IR over OpenVINO graphs. Nothing here knows a cell.

`lift` reads nodes into terms, `views` and `arithmetic` keep terms in a normal form, `emit` writes them back.
"""
