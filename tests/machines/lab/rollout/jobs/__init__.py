"""What an operator does to a cluster. A job that failed can be run again in the same lab."""
