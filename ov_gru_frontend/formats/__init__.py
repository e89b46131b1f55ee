"""From any format to an `ov.Model`, cut and frozen as asked, and not yet fused. `table.py` lists the formats."""
