"""Everything that faces a person: pages, figures, jobs and the command line."""
