"""The code that runs only in the child process, where XLA compiles, runs and may crash."""
