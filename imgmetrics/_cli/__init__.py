"""What all commands share. These modules import nothing heavy until a command runs."""
