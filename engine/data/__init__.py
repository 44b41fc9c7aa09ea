"""From files to the sample that a tree is grown on."""
