"""One module for each data set: where it comes from and how to read it."""
