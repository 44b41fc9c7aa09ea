"""BART, the models that it is compared with, and the rolling study."""
