"""What to show of a trace (a view), and that view as DOT, SVG, frames for the widget, and HTML."""
