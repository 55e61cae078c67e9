"""What the operating system and the scheduler give one process: signals, threads and memory."""
