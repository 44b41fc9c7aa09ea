"""What a grown tree says about its rows."""
