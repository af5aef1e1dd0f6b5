"""From files to tidy tables. `load.load` is the way in, and `formats` lists the readers."""
