"""What every attack shares: the task, the criterion, the driver and the verifier."""
