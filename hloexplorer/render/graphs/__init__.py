"""One picture of a graph: what is in it, how it is marked, and its layout by Graphviz."""
