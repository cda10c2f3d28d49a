"""What a user can ask for, as tasks that operators, live mode and the batch script all run."""
