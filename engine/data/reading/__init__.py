"""From users' files to a Panel: files → tables → rows → aligned, guarded and reported."""
