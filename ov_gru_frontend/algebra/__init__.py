"""One step of a recurrence as affine forms, and the ways to factor them. Nothing here knows a family of cells."""
