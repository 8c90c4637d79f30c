"""The pictures that we lay out ourselves: a group's lanes, a timeline and a chart."""
