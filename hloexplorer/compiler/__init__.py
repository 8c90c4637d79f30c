"""What the real compiler did to a program: its dump, and its passes as a trace."""
