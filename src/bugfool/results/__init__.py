"""What an attack gives back, in memory and on disk."""
