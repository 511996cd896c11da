"""The commands, a module for each family. Heavy imports wait until a command runs."""
