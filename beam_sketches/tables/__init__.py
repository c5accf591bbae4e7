"""`SketchTable`: a sketch for each key and period, from grouping through storing to the answers."""
