"""`--stitch`: makes one rising history of steps that were counted from zero again."""
