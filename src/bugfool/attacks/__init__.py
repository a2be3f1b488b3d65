"""One module for each attack, and the parts that they share. registry.py lists them."""
