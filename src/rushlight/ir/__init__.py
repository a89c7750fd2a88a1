"""The kernel IR: typed, structured and explicitly vectorised code that a back end renders."""
