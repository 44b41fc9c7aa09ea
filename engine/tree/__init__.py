"""The panel tree, stage by stage: moments, fit, search, grower, result."""
