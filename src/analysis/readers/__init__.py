"""From files to tidy tables. `loading.load` is the way in; `formats` has one reader a format."""
